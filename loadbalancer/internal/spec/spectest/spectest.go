// Package spectest makes Services for the tests of pure packages.
package spectest

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Service has the port 80 on the node port 30080. It takes annotations without their prefix, as "type: nlb; internal:
// true".
func Service(annotations string) *v1.Service {
	service := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "0001"},
		Spec: v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer,
			Ports: []v1.ServicePort{{Port: 80, NodePort: 30080}}},
	}
	for pair := range strings.SplitSeq(annotations, "; ") {
		name, value, _ := strings.Cut(pair, ": ")
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, spec.Prefix+name, value)
	}
	return service
}

// Parse returns what such a Service asks for under the default config.
func Parse(service *v1.Service) *spec.Spec {
	return spec.Parse(service, cloudconfig.Default().LoadBalancer, awsapi.Cluster{ID: "c", VPCID: "vpc-1"})
}
