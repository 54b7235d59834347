package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// aimAtRestore takes over what this cluster made for an earlier Service of the same namespace and name, if anything.
func (g *Goal) aimAtRestore() error {
	for _, earlier := range g.Observed.Earlier {
		if earlier.IsPublished && earlier.Tags == nil {
			return fmt.Errorf("the Service's status names load balancer %s, and IAM hides whose that is; "+
				"allow elasticloadbalancing:DescribeTags, or create the Service again without its status", earlier.Name)
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(g.Observed.Earlier), func(earlier balancer.Earlier) bool {
		return g.whyNotRestored(earlier) != ""
	})
	if len(candidates) == 0 {
		return nil
	}
	best := slices.MaxFunc(candidates, func(a, b balancer.Earlier) int {
		return cmp.Or(cmp.Compare(g.merit(a), g.merit(b)), a.CreatedAt.Compare(b.CreatedAt))
	})
	wanted := best.Inherited(g.Wanted)
	// One that still serves has been living with whatever would only stop a creation.
	if err := wanted.Refusal(ownership.IsRetained(best.Tags)); err != nil {
		return err
	}
	// It stays untouched, so that deleting the refused Service does not delete it.
	becomesInternal := wanted.Internal && !best.Internal
	if (best.Kind != wanted.Kind || becomesInternal) && !g.Wanted.Lifecycle.Replace {
		return fmt.Errorf("load balancer %s, which an earlier Service of this name had, is of kind %s and %s, "+
			"and AWS cannot change that. %s",
			best.Name, best.Kind, publicOrInternal(best.Internal), spec.ReplacementHint)
	}
	g.adopt(best.LoadBalancer)
	// One that still serves keeps its dormant values, as it does when it is inherited.
	g.Update.Next.KnowsDormant = g.Update.Next.KnowsDormant && ownership.IsRetained(best.Tags)
	return nil
}

// merit is highest for the load balancer that DNS most likely points to.
func (g *Goal) merit(earlier balancer.Earlier) (merit int) {
	wanted := earlier.Inherited(g.Wanted)
	for _, has := range []bool{earlier.IsPublished, len(earlier.Mismatches(wanted)) == 0} {
		if merit *= 2; has {
			merit++
		}
	}
	return merit
}

func (g *Goal) whyNotRestored(earlier balancer.Earlier) string {
	switch {
	case !g.ID.MayRestore(earlier.Tags):
		return "is not tagged for this cluster, namespace and name"
	case earlier.ForeignTarget != "":
		return "has the healthy target " + earlier.ForeignTarget + ", which is no node or pod of this cluster; " +
			"two clusters may have the same ID"
	case !g.ID.Class.Has(earlier.Kind):
		return "is no NLB, as a class needs"
	}
	return ""
}

// earlierWarnings names the load balancers that the Service might have been expected to get.
func (g *Goal) earlierWarnings() (warnings []event.Warning) {
	for _, earlier := range g.Observed.Earlier {
		if earlier.Name != g.adopted.Name {
			why := cmp.Or(g.whyNotRestored(earlier), "is one of several that an earlier Service of this name had")
			warnings = append(warnings, event.Warning{
				Reason:  event.NotRestored,
				Message: fmt.Sprintf("load balancer %s is left alone, as it %s", earlier.Name, why),
			})
		}
	}
	return warnings
}
