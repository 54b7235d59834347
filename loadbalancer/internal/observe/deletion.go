package observe

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// EachKind finds what a Service has of both kinds, whatever its annotations and ports now say.
func (r Reader) EachKind(ctx context.Context) (observed balancer.Observed, err error) {
	// Until then, "not there" proves nothing.
	r.Memory.edits.await(r.clock)
	r.Memory.failures.await(r.clock)
	r.Memory.listingIsStale.Store(true)
	observed.At = r.clock.Now()

	if observed.SecurityGroups, err = r.readGroupsOf(ctx, observed.LoadBalancer, readNow); err != nil {
		return observed, err
	}
	var all []described
	for _, kind := range r.Memory.id.Class.Kinds {
		found, err := r.find(ctx, kind, search{unusedGroups: true})
		all = append(all, found)
		switch {
		case ownership.IsForeign(err):
			observed.NameIsTaken = true
		case err != nil:
			return observed, err
		case found.Exists && r.Asked.Lifecycle.Retain:
			if err := r.readForRetention(ctx, &found); err != nil {
				return observed, err
			}
			fallthrough
		default:
			observed.OfEachKind = append(observed.OfEachKind, found.LoadBalancer)
		}
	}
	if !observed.NameIsTaken {
		observed.Unlisted = r.stillUnlisted(all, observed.SecurityGroups).At(observed.At)
	}
	observed, err = r.withGroupsOfOthers(ctx, observed, r.Hints.MayHaveCarriedBackend(true))
	if err != nil || !r.Memory.id.Class.InheritsFromLBC {
		return observed, err
	}
	return r.withLBC(ctx, observed, readNow)
}

// readForRetention adds what ties a load balancer to the nodes.
func (r Reader) readForRetention(ctx context.Context, found *described) error {
	if found.Kind == spec.Classic {
		found.TargetGroups[0].Members = clb.DescribedMembers(found.classic, targets.Members{}, r.clock.Now())
		return nil
	}
	listeners, err := r.Network.listListeners(ctx, found.ARN)
	for _, listener := range nlb.DescribeListeners(listeners, found.TargetGroups) {
		if listener.Group.Name != "" {
			found.ListenerARNs = append(found.ListenerARNs, listener.ARN)
		}
	}
	return err
}

// stillUnlisted returns the new resources that a deletion has not found. AWS can list one minutes late, and nothing
// is deleted that AWS has not described, so the deletion waits for these.
func (r Request) stillUnlisted(found []described, groups securitygroup.Groups) record.Created {
	created, listed := r.Hints.Created, sets.New[string]()
	for _, lb := range found {
		listed = listed.Union(lb.otherNames).Insert(lb.Name)
		for _, group := range lb.listedGroups {
			listed.Insert(aws.ToString(group.TargetGroupName))
		}
	}
	isUnlisted := func(name string) bool { return !listed.Has(name) }
	created.LoadBalancers = created.LoadBalancers.Where(func(name string) bool {
		return isUnlisted(name) && (name == r.Memory.id.Name || name == r.Hints.Name)
	})
	created.TargetGroups = created.TargetGroups.Where(isUnlisted)
	created.SecurityGroups = created.SecurityGroups.Where(func(name string) bool { return groups.Named(name) == nil })
	return created
}
