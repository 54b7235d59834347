package simulation

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// recordStep drops a Service's record or puts back an earlier one, as a restore of etcd does, or recreates the Service.
func (m *model) recordStep() {
	name := pick(m.random, serviceNames...)
	service := m.service(name)
	if service == nil {
		return
	}
	earlier := slices.DeleteFunc(slices.Clone(m.copies), func(s *v1.Service) bool { return s.UID != service.UID })
	switch roll := m.random.IntN(100); {
	case roll < 15:
		m.say("the record of", name, "is dropped under a running controller")
		m.editService(name, withoutRecord)
	case roll < 45:
		m.say("the record of", name, "is dropped")
		m.whileDown(name, withoutRecord)
	case roll < 75 && len(earlier) > 0:
		saved := pick(m.random, earlier...)
		m.say("the record of", name, "goes back to", record.Stored(saved))
		m.whileDown(name, withRecordOf(saved))
	case !m.incumbent && service.DeletionTimestamp == nil:
		m.recreateSettled(name)
	}
}

// recreateSettled wants the hostname back. What a Service leaves half done when its finalizer is removed by force
// is for the command orphans, so this one is first left to settle.
func (m *model) recreateSettled(name string) {
	m.checkConverges()
	service := m.service(name)
	// A restore refuses a Service that asks to be internal and has a public load balancer.
	if len(ownership.RolesOf(service)) > 1 ||
		m.conditionIs(name, "LoadBalancerSynced", "Refused", "still public")() == nil {
		return
	}
	m.say("recreate", name)
	hostname := m.hostname(name)
	m.recreate(name, pick(m.random, together(), withStatusOf(service)))
	m.faults.setShare(pick(m.random, 0, 0.05))
	m.await(func() error {
		return errorIf(m.balancer(name).hostname != hostname, "%s has not got %s back", name, hostname)
	})
}

// noPublishedLoadBalancerGoes objects to the deletion of one whose hostname a living Service has.
func (m *model) noPublishedLoadBalancerGoes(call fake.Call, write func() bool) error {
	if call.Operation != "DeleteLoadBalancer" {
		write()
		return nil
	}
	hostname := m.balancerNamed(m.namesWrittenBy(call)[0]).hostname
	write()
	for _, name := range serviceNames {
		service := m.service(name)
		if service != nil && service.DeletionTimestamp == nil && hostname != "" && kube.Hostname(service) == hostname {
			return fmt.Errorf("%s has lost %s", name, hostname)
		}
	}
	return nil
}
