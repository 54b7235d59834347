package simulation

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// kubectl get -o yaml copies a Service with its record, and whoever may edit a Service can write any.
func TestAnotherServicesRecordDeletesNothing(t *testing.T) {
	for _, how := range []string{"copied", "forged"} {
		simulate(t, how, func(r *rig) {
			named := together(asNLB, annotate("name", "shop"))
			r.addService("web", named)
			r.sleep(2 * time.Minute)
			original := r.service("web")
			r.addService("clone", named, ports(tcp(80, 30081)), func(s *v1.Service) {
				text := original.Annotations[record.Annotation]
				if how == "forged" {
					text = strings.ReplaceAll(text,
						cloudprovider.DefaultLoadBalancerName(original), cloudprovider.DefaultLoadBalancerName(s))
				}
				s.Annotations[record.Annotation] = text
			})
			r.sleep(time.Minute)
			written := r.lastWritten()
			r.deleteService("clone")
			r.within(time.Minute, r.serviceIsGone("clone"))
			r.must(errorIf(r.lastWritten() != written, "AWS was written to"))
		})
	}
}
