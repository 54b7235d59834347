//go:build linux

package traffic

import (
	"errors"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestChangesUnderLoad(t *testing.T) {
	onCluster(t, cluster.Options{Workers: 3}, func(s site) {
		s.deploy("web", 3)
		s.run("all", func(s site) {
			s.parallel("a rollout of 20 gated pods", gatedRollout)
			s.parallel("from Classic to an NLB", func(s site) {
				moved := moveToAnNLB(s, "overlapping", "20s")
				s.wantNoFailure(moved)
				want(s, "load balancers", len(moved.hostnames), 2)
			})
			s.parallel("without an overlap", func(s site) {
				want(s, "some have failed", len(moveToAnNLB(s, "abrupt", "0s").failures) > 0, true)
			})
		})
		s.NothingLeft()
	})
}

func gatedRollout(s site) {
	service := s.expose("gated", "gated", nlbToPods)
	s.WaitForHostname(service)
	s.deploy("gated", 20, gated)
	want(s, "healthy targets once all pods are Ready", s.health(service)["healthy"], 20)
	s.reach(service, client{})
	rolled := s.underLoad([]*v1.Service{service}, func() {
		s.Roll("gated")
		s.WaitForRollout("gated")
		time.Sleep(drainingTime)
	})[0]
	s.wantNoFailure(rolled)
	want(s, "pods that have answered", len(rolled.pods), 40)
	s.DeleteServices(service)
}

func moveToAnNLB(s site, name, overlap string) *load {
	service := s.expose(name, "web", classic)
	s.waitForHealth(service, "healthy", 3)
	s.reach(service, client{})
	defer s.DeleteServices(service)
	return s.underLoad([]*v1.Service{service}, func() {
		s.EditService(service, lab.AsNLB, lab.Annotate("replacement-policy", "replace"),
			lab.Annotate("replacement-overlap", overlap))
		s.WaitUntil("the Classic load balancer to go", func() error {
			if s.Classic(service) != nil {
				return errors.New("it is still there")
			}
			return nil
		})
	})[0]
}
