package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// lastFailure returns why the controller has last failed to apply the Service, or "".
func lastFailure(service *v1.Service) string {
	if synced := conditionOf(service.Status.Conditions, kube.SyncedCondition); report.IsFailure(synced.Reason) {
		return synced.Message
	}
	return ""
}

// likelyCause returns why a port has no healthy target, or "" if it may only need time.
func (i *Inspector) likelyCause(port balancer.Port, b *targetcontroller.Preview) string {
	if b == nil {
		return "the Service's last edit is not applied; see plan"
	}
	backend, missing := i.kube.Services.Services(b.Service.Namespace).Get(b.Service.Name)
	if missing != nil {
		return "there is no Service " + b.Service.Name
	}
	servicePort, _ := spec.FindPort(backend, intstr.FromInt32(cmp.Or(port.ServicePort, port.Number)),
		port.Protocol) // Else it is zero.
	podsFault := i.whyNoPodAnswers(backend, servicePort)
	endpointNodes, zones := i.kube.EndpointNodes(b.Service), b.Targets.Zones().Delete("")
	missingRules := slices.IndexFunc(b.Steps, func(step *plan.Step) bool { return step.Action == plan.Authorize })
	switch {
	case b.Targets.Len() == 0 && port.TargetType == traffic.IP && podsFault != "":
		return podsFault
	case b.Targets.Len() == 0:
		return "the filter leaves " + b.Targets.Summary()
	case !port.InUse:
		return "no listener forwards to the target group, so ELB checks no target"
	case len(b.SubnetIDs) > 0 && zones.Len() > 0 && !zones.HasAny(b.Subnets().Zones()...):
		return "the load balancer has no subnet in the zones of its targets: " + event.Some(sets.List(zones))
	case missingRules >= 0:
		step := b.Steps[missingRules]
		return fmt.Sprintf("%s lacks the rule %s", step.Resource, step.Changes[0].New)
	case port.Members.Count(nodefilter.Starting) > 0 || len(port.Members.Registered) == 0:
		return ""
	case port.Health.Port != 0 && port.Health.Port != port.Port &&
		port.Health.Port != backend.Spec.HealthCheckNodePort && !port.IsClassic:
		return "the health check fails. It is " + describeCheck(port.Health) + ", which is not the port of the traffic"
	case podsFault != "":
		return podsFault
	case b.Backend.Reads() == targets.EndpointNodes && endpointNodes != nil && !hasTargetOn(b.Targets, endpointNodes):
		return "under externalTrafficPolicy: Local, no target has a Ready pod of the Service"
	case endpointNodes != nil && endpointNodes.Len() == 0 && port.TargetType == traffic.Instance:
		return "the Service has no Ready pod"
	}
	return fmt.Sprintf("the health check fails. It is %s; see that the pods answer on their port %s",
		describeCheck(port.Health), cmp.Or(strings.TrimPrefix(servicePort.TargetPort.String(), "0"),
			fmt.Sprint(servicePort.Port)))
}

func describeCheck(check traffic.HealthCheck) string {
	text := string(check.Protocol) + " on the traffic's port"
	if check.Port != 0 {
		text = fmt.Sprintf("%s on port %d", check.Protocol, check.Port)
	}
	if check.Protocol.IsHTTP() {
		text += ", for " + check.Path
	}
	return text
}

// whyNoPodAnswers returns "" unless the Service's selector or its targetPort is at fault.
func (i *Inspector) whyNoPodAnswers(service *v1.Service, port v1.ServicePort) string {
	if len(service.Spec.Selector) == 0 {
		return ""
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	pods, err := i.listPods(service.Namespace, selector)
	names := sets.New[string]()
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, named := range container.Ports {
				names.Insert(named.Name)
			}
		}
	}
	switch name := port.TargetPort.StrVal; {
	case err != nil:
	case len(pods) == 0:
		return fmt.Sprintf("no pod in namespace %s matches the selector %s", service.Namespace, selector)
	case name != "" && !names.Has(name):
		return fmt.Sprintf("the targetPort is %q, and none of the %d pods has a port of that name; they have %s",
			name, len(pods), cmp.Or(event.Some(sets.List(names.Delete(""))), "no named port"))
	}
	return ""
}

func hasTargetOn(choice targets.Choice, nodes sets.Set[string]) bool {
	for target := range choice.Placements() {
		if nodes.Has(target.Node.Name) {
			return true
		}
	}
	return false
}
