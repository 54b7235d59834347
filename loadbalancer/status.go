package loadbalancer

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func statusOf(hostname string, s *spec.Spec) *v1.LoadBalancerStatus {
	ingress := v1.LoadBalancerIngress{Hostname: hostname}
	for _, listener := range s.Listeners {
		for _, protocol := range securitygroup.IPProtocols(listener.Protocol) {
			if s.Full {
				ingress.Ports = append(ingress.Ports, v1.PortStatus{Port: listener.Port, Protocol: v1.Protocol(strings.ToUpper(protocol))})
			}
		}
	}
	return &v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{ingress}}
}

func hasHostname(service *v1.Service) bool { return len(service.Status.LoadBalancer.Ingress) > 0 }

// setStatus does for our own syncs what the framework does after its.
func (k *kube) setStatus(service *v1.Service, status *v1.LoadBalancerStatus) error {
	if k.client == nil || servicehelpers.LoadBalancerStatusEqual(&service.Status.LoadBalancer, status) {
		return nil
	}
	updated := service.DeepCopy()
	updated.Status.LoadBalancer = *status
	_, err := servicehelpers.PatchService(k.client.CoreV1(), service, updated)
	return err
}
