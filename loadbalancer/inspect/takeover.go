package inspect

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// lbcWarnings says that the controller would not act yet.
func (i *Inspector) lbcWarnings(service *v1.Service) []string {
	if err := i.kube.LBC().Check(service); i.kube.IsClassed(service) && errors.Is(err, kube.ErrManagedByLBC) {
		return []string{err.Error()}
	}
	return nil
}

// checkTakeover says what would become of the Services that have the AWS Load Balancer Controller's finalizer.
func (c checkup) checkTakeover(ctx context.Context, check *Check) error {
	if len(c.kube.Config.Classes) == 0 || c.reconciler == nil {
		return nil
	}
	var taken []*v1.Service
	var unserved, managed, changed []string
	for _, service := range c.services {
		switch name := kube.KeyOf(service).String(); {
		case !slices.Contains(service.Finalizers, spec.LBCFinalizer):
		case !c.kube.IsClassed(service):
			unserved = append(unserved, name)
		case c.lbcWarnings(service) != nil:
			taken, managed = append(taken, service), append(managed, name)
		default:
			taken = append(taken, service)
		}
	}
	previews, err := c.Preview(ctx, taken)
	for _, preview := range previews {
		if preview.Error != "" {
			check.Add(Fail, preview.Service+" cannot be taken over", preview.Error)
		} else if len(preview.Steps) > 0 {
			changed = append(changed, preview.Service)
		}
	}
	check.addFor(unserved, Warn,
		"The AWS Load Balancer Controller has made load balancers for Services of other classes",
		"Add their classes to [LoadBalancer] Classes, or keep that controller for them.")
	check.addFor(managed, Warn, "A running AWS Load Balancer Controller still manages these Services",
		"Follow docs/migrating-from-lbc.md to hand them over.")
	check.addFor(changed, Warn, "Taking these Services over changes AWS", "Run plan to see how.")
	check.Otherwise("No Service with a class is in dispute, and none would change")
	return err
}
