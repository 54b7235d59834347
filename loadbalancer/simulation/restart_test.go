package simulation

import (
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func TestTheLastLeadersLastWriteIsNotMissed(t *testing.T) {
	simulateBothKinds(t, "a registration", func(r *rig, kind serviceEdit) {
		r.config.LoadBalancer.DriftPolicy = cloudconfig.DriftOff
		r.provide("web", kind)
		r.quiet()
		r.aws.Lag(readLag, nil)
		r.addNode("w3")
		r.within(time.Minute, r.isTarget("web", "w3"))
		r.process.kill()
		r.depart("w3", disrupted)
		r.restart()
		r.within(departureLimit, r.isOut("web", "w3"))
	})
}
