package securitygroup

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func TestGroupNamesMatchTheIncumbents(t *testing.T) {
	const name = "a3f2c8a1e5b7d4c90a1e26d4f8b0c9e1"
	service := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "3f2c8a1e-5b7d-4c90-a1e2-6d4f8b0c9e17"},
	}
	for kind, want := range map[spec.Kind][2]string{
		spec.Classic: {"k8s-elb-" + name, "Security group for Kubernetes ELB " + name + " (default/web)"},
		spec.Network: {"k8s-default-web-e7d57092b7", "[k8s] Managed SecurityGroup for LoadBalancer"},
	} {
		got := OwnGroup(kind, ownership.Active(service,
			spec.IdentityOf(service, cloudconfig.LoadBalancer{}, awsapi.Cluster{ID: "prod"})), "kubernetes")
		if [2]string{got.Name, got.Description} != want {
			t.Errorf("%s: got %+v, want %q", kind, got, want)
		}
	}
}

func TestSharedDescriptionIsASCII(t *testing.T) {
	for id, want := range map[string]string{
		"prod_1": "kubernetes.io/rule/shared=prod_1", "prüfung": "kubernetes.io/rule/shared=39d8b3b103f229c4",
	} {
		if got := sharedDescription(id); got != want {
			t.Errorf("%s: got %s, want %s", id, got, want)
		}
	}
}
