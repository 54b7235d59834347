package bindingcontroller

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// Preview is what a sync would do for one TargetGroupBinding. Its Evaluation is nil unless that may use its group.
type Preview struct {
	targetcontroller.Preview
	// Err is what is wrong with the object, or why AWS could not be read.
	Err error
}

// previewers is how many bindings are looked at at once; the rate limits do the rest.
const previewers = 8

// PreviewAll makes these reads besides those of a sync, and writes nothing.
func PreviewAll(
	ctx context.Context, targets *targetcontroller.Controller, objects []*targetgroupbinding.Object,
	reads binding.Parts,
) []Preview {
	c := &Controller{Options: targets.Options, targets: targets, states: map[types.NamespacedName]*state{}}
	c.readAhead(ctx, objects)
	previews := make([]Preview, len(objects))
	workqueue.ParallelizeUntil(ctx, previewers, len(objects), func(n int) {
		object := objects[n]
		s := &bindingSync{Controller: c, state: c.stateOf(object.Key(), object), object: object}
		b, problem, err := s.bind(awsapi.WithRole(ctx, object.Role()))
		if b != nil {
			previews[n].Preview, err = targets.Preview(ctx, s.published(b), reads)
		}
		if previews[n].Evaluation != nil {
			err = cmp.Or(err, previews[n].Observed.Err)
		}
		previews[n].Err = cmp.Or(problem, err)
	})
	return previews
}
