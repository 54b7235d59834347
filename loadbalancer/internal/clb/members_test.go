package clb

import (
	"testing"
	"time"

	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

func TestADescriptionMakesNoInstanceHealthy(t *testing.T) {
	known, unknown := targets.Target{ID: "i-1"}, targets.Target{ID: "i-2"}
	previous := targets.Members{Registered: map[targets.Target]nodefilter.Health{known: nodefilter.Unhealthy}}
	found := Description{Instances: []elbtypes.Instance{{InstanceId: &known.ID}, {InstanceId: &unknown.ID}}}
	got := DescribedMembers(found, previous, time.Now()).Registered
	if got[known] != nodefilter.Unhealthy || got[unknown] != nodefilter.MaybeStarting {
		t.Errorf("got %v", got)
	}
}
