//go:build linux

package traffic

import (
	"errors"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestTheChartHoldsADrain(t *testing.T) {
	onCluster(t, cluster.Options{Workers: 3, Install: cluster.InstallChart}, func(s site) {
		s.deploy("web", 3)
		services := s.exposeEachKind("web", 3)
		s.wantNoFailure(s.underLoad(services, func() { s.drainWatchingTheHold(s.Workers[0]) })...)
		s.DeleteServices(services...)
		s.NothingLeft()
	})
}

func TestUpgradeLosesNothing(t *testing.T) {
	released := cluster.StaticPod{Image: os.Getenv("LAB_RELEASED_IMAGE")}
	if released.Image == "" {
		t.Skip("it runs only under make traffic-upgrade")
	}
	options := cluster.Options{Workers: 3, Images: []string{"released"}, Install: released.Install}
	onCluster(t, options, func(s site) {
		s.deploy("web", 3)
		services := s.exposeEachKind("web", 3)
		loads := s.underLoad(services, func() {
			before, leader := len(s.Gateway.Calls()), s.leader()
			cluster.StaticPod{}.Install(s.Cluster)
			s.WaitUntil("the new controller to lead", func() error {
				if now := s.leader(); now == leader || now == "" {
					return errors.New("the lease has no new holder")
				}
				return nil
			})
			// The release's hold is the controller's binary.
			for _, worker := range s.Workers {
				s.waitForHolds(worker, 1)
			}
			time.Sleep(15 * time.Second)
			// The one change, which the changelog lists, is that the rule for the pods is narrowed to their port.
			others := s.Gateway.Calls()[before:].Writes().Where(func(call gateway.Call) bool {
				return !call.Is(gateway.EC2, "AuthorizeSecurityGroupIngress", "RevokeSecurityGroupIngress")
			})
			want(s, "the upgrade's other writes", others.String(), "")
			// The changelog's step for an NLB with externalTrafficPolicy: Local.
			s.EditService(services[2], lab.Annotate("profile", "full"))
			s.drainWatchingTheHold(s.Workers[0])
		})
		s.wantNoFailure(loads...)
		s.DeleteServices(services...)
		s.NothingLeft()
	})
}

func (s site) leader() string {
	lease, err := s.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).
		Get(s.t.Context(), "cloud-controller-manager", metav1.GetOptions{})
	s.must(err)
	return *lease.Spec.HolderIdentity
}
