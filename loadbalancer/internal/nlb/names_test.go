package nlb

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func TestTargetGroupNamesMatchTheIncumbents(t *testing.T) {
	for want, c := range map[string]struct {
		cluster, namespace, name string
		port, nodePort           int32
		health                   spec.HealthCheck
	}{
		"k8s-default-web-7d2505df92":       {"prod", "default", "web", 80, 30080, spec.HealthCheck{Protocol: spec.TCP, Interval: 30}},
		"k8s-kubesyst-ingressn-483c103229": {"my-cluster", "kube-system", "ingress-nginx-controller", 443, 31443, spec.HealthCheck{Protocol: spec.HTTP, Interval: 10}},
	} {
		id := spec.Identity{Cluster: awsapi.Cluster{ID: c.cluster}, Service: types.NamespacedName{Namespace: c.namespace, Name: c.name}}
		group := &targetGroup{name: want, port: c.nodePort, protocol: spec.TCP, health: c.health}
		if got := group.nameFor(id, c.port); got != want || !group.isNamedFor(id) {
			t.Errorf("got %s, want %s and that it is recognised", got, want)
		}
		if id.Cluster.ID = "other"; group.isNamedFor(id) {
			t.Errorf("another cluster claims %s", want)
		}
	}
}
