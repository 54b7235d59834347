package decide

import (
	"errors"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Retains reports whether the goal is a deletion that leaves the load balancer itself.
func (g *Goal) Retains() bool {
	return g.deletes && g.Wanted.Lifecycle.Retain && g.Observed.AnyExists()
}

func (g *Goal) checkDeletion() error {
	hidesTags := func(lb balancer.LoadBalancer) bool { return lb.Exists && lb.Tags == nil }
	switch {
	case !g.Observed.AnyExists():
		return nil
	case g.Retains() && slices.ContainsFunc(g.Observed.OfEachKind, hidesTags):
		return errors.New("the load balancer cannot be retained until its tags can be read; " +
			"that needs elasticloadbalancing:DescribeTags")
	}
	return g.Wanted.Lifecycle.DeletionUnreadable
}

// retain returns the steps that cut a load balancer off from the nodes, whose ports other Services will get.
// It is marked last: from then on another Service may adopt it.
func (d *Decision) retain(lb balancer.LoadBalancer) (cutOff, rest plan.Plan) {
	if lb.Kind == spec.Classic {
		cutOff = clb.Empty(lb)
	} else {
		isBackend := func(id string) bool { return id == d.backendRef() || d.lbcBackendIn([]string{id}) != "" }
		cutOff, rest = nlb.Empty(d.ID.KnownAs(lb.Name), lb, slices.DeleteFunc(slices.Clone(lb.GroupIDs), isBackend))
	}
	return cutOff, rest
}

// markRetained comes in a plan of its own, once nothing else is left to do.
func (d *Decision) markRetained() (steps plan.Plan) {
	for _, lb := range d.Observed.OfEachKind {
		if lb.Exists {
			steps = append(steps, lb.Taggable().Ensure(d.ID.RetainedTags())...)
		}
	}
	return steps
}

// ErrNotRetainedYet asks for another plan at once.
var ErrNotRetainedYet = errors.New("it remains to see that the load balancer is empty, and to mark it as retained")
