package ownership

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

func TestTargetGroupNamesMatchTheIncumbents(t *testing.T) {
	for want, c := range map[string]struct {
		cluster, namespace, name string
		port, nodePort           int32
		health                   traffic.HealthCheck
	}{
		"k8s-default-web-7d2505df92": {"prod", "default", "web", 80, 30080,
			traffic.HealthCheck{Protocol: traffic.TCP, Interval: 30}},
		"k8s-kubesyst-ingressn-483c103229": {"my-cluster", "kube-system", "ingress-nginx-controller", 443, 31443,
			traffic.HealthCheck{Protocol: traffic.HTTP, Interval: 10}},
	} {
		service := &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: c.name}}
		id := Active(service, spec.IdentityOf(service, cloudconfig.LoadBalancer{}, awsapi.Cluster{ID: c.cluster}))
		group := targets.TargetGroup{Name: want, Port: c.nodePort, Protocol: traffic.TCP, Health: c.health}
		group.TargetType = traffic.Instance
		if got := id.TargetGroupNames(group, c.port)[0]; got != want || !id.HasNamed(group) {
			t.Errorf("got %s, want %s and that it is recognised", got, want)
		}
		if id.Cluster.ID = "other"; id.HasNamed(group) {
			t.Errorf("another cluster claims %s", want)
		}
	}
}
