package observe

import (
	"cmp"
	"context"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Discovery asks which load balancers a Service has.
type Discovery struct {
	spec.Identity
	// ClusterName is --cluster-name.
	ClusterName string
	// LastOrdinal is the latest on record.
	LastOrdinal record.Ordinal
	// Repeated says that this process may have written to them since it first asked.
	Repeated bool
}

// Discover finds a Service's load balancers by their names and tags alone.
func (o *Observer) Discover(ctx context.Context, ask Discovery) (ownership.Discovered, error) {
	maxAge := o.Takeover.listingMaxAge()
	if ask.Repeated {
		maxAge = readNow
	}
	all, err := o.readRegion(ctx, maxAge, ask.Class.Kinds...)
	if err != nil {
		return ownership.Discovered{}, err
	}
	found := ownership.Discovered{LoadBalancers: map[record.Ordinal]ownership.Listed{}, Complete: !all.hidesTags}
	last := ask.LastOrdinal
	for _, lb := range all.loadBalancers {
		if id, isOurs := ownership.Identify(ask.Identity, lb.Name, lb.Tags); isOurs && !lb.isOtherType {
			found.LoadBalancers[id.Ordinal] = ownership.Listed{
				Name: lb.Name, Hostname: lb.Hostname, Retained: ownership.IsRetained(lb.Tags),
			}
			last = max(last, id.Ordinal)
		}
	}
	groups, err := o.SecurityGroups.readVPC(ctx, maxAge)
	carried := all.groupsOfAllBut()
	groups = groups.Where(func(group *securitygroup.Group) bool { return !carried.Has(group.ID) })
	for _, ordinal := range groups.Leftovers(ask.Identity, ask.ClusterName, last) {
		if _, exists := found.LoadBalancers[ordinal]; !exists && !all.mayHide(ask, ordinal) {
			found.Leftovers = append(found.Leftovers, ordinal)
		}
	}
	return found, err
}

// mayHide reports whether one of the Service's load balancers could be among those whose tags IAM hides.
func (r region) mayHide(ask Discovery, ordinal record.Ordinal) bool {
	return r.hidesTags && slices.ContainsFunc(r.loadBalancers, func(lb listed) bool {
		own, isDerived := record.OrdinalOf(ask.UID, lb.Name)
		return !isDerived || own == ordinal
	})
}

// ListedClaims returns the shared rules that each of the cluster's load balancers may live on, by its default name.
// It shares the reads that a sync has just made.
func (o *Observer) ListedClaims(ctx context.Context, service spec.Identity) (securitygroup.Claims, error) {
	all, err := o.readRegion(ctx, o.Takeover.listingMaxAge(), service.Class.Kinds...)
	if err != nil {
		return nil, err
	}
	groups, err := o.SecurityGroups.readVPC(ctx, o.Takeover.listingMaxAge())
	claims := securitygroup.Claims{}
	for _, lb := range all.loadBalancers {
		if o.cluster.Owns(lb.Tags) && !ownership.IsRetained(lb.Tags) {
			claims[cmp.Or(lb.Tags[spec.DefaultNameTag], lb.Name)] = groups.ClaimOf(o.cluster, lb.GroupIDs)
		}
	}
	return claims, err
}
