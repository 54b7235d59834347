// Package claims knows which load balancer relies on which node rule, so that no sync revokes a rule that another
// is about to rely on. A claim is made before the rule is looked for, and given up only when traffic has left it.
package claims

import (
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Registry holds the claims. The zero value is ready, and is safe for concurrent use.
type Registry struct {
	mu     sync.Mutex
	claims securitygroup.Claims
	// abandoned names the load balancers whose claims may still have the rules of an edit that will not be made.
	abandoned sets.Set[string]
	// dropped names, until AddOrphans has run, the load balancers that its listing may still have.
	dropped    sets.Set[string]
	hasOrphans bool
}

// Current returns the claims as they are now.
func (r *Registry) Current() securitygroup.Claims {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.claims
}

// AddAllUnread starts the registry with the Services that may have load balancers, before any has been looked at.
func (r *Registry) AddAllUnread(services []*v1.Service, parse func(*v1.Service) *spec.Spec) {
	unread := securitygroup.Claims{}
	for _, service := range services {
		wanted := parse(service)
		for _, id := range ownership.All(service, wanted.Identity) {
			unread[id.Name] = unreadClaim(service, wanted)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.Copy(unread, r.claims)
	r.claims = unread
}

func unreadClaim(service *v1.Service, wanted *spec.Spec) securitygroup.Claim {
	onlyLBCs := wanted.Class.InheritsFromLBC && !slices.Contains(service.Finalizers, spec.ClassFinalizer)
	return securitygroup.Claim{Unread: wanted, OnlyLBCs: onlyLBCs, Unserved: wanted.LostClass}
}

// AddUnread is for a load balancer that has turned up since then, or that is someone else's for now.
func (r *Registry) AddUnread(id ownership.LoadBalancer, service *v1.Service, wanted *spec.Spec) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.claims[id.Name]; !known {
		r.claims = maps.Clone(r.claims)
		r.claims[id.Name] = unreadClaim(service, wanted)
	}
}

// Extend adds to a load balancer's claim.
func (r *Registry) Extend(owner string, more securitygroup.Claim) {
	r.edit(owner, func(claim *securitygroup.Claim) {
		r.abandoned.Delete(owner)
		addRules(claim, more)
		claim.Groups = claim.Groups.Union(more.Groups)
	})
}

// Move is Extend, but only the given groups back the load balancer's targets now. Only a binding knows that.
func (r *Registry) Move(owner string, more securitygroup.Claim) {
	r.edit(owner, func(claim *securitygroup.Claim) {
		if r.abandoned.Has(owner) {
			claim.Rules, claim.Backend = nil, false
			r.abandoned.Delete(owner)
		}
		addRules(claim, more)
		claim.Groups = more.Groups
	})
}

// AbandonEdit is for an edit that is refused, or cut short by a deletion.
// The next Move then leaves only the rules that the load balancer lives on.
func (r *Registry) AbandonEdit(owner string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandoned = sets.New(owner).Union(r.abandoned)
}

func addRules(claim *securitygroup.Claim, more securitygroup.Claim) {
	claim.Rules = claim.Rules.Union(more.Rules)
	claim.Backend = claim.Backend || more.Backend
}

// SetRules says that the load balancer lives on only these rules. Only a configuration knows that.
func (r *Registry) SetRules(owner string, only securitygroup.Claim) {
	r.edit(owner, func(claim *securitygroup.Claim) { claim.Rules, claim.Backend = only.Rules, only.Backend })
}

// Drop forgets a load balancer.
func (r *Registry) Drop(owner string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claims = maps.Clone(r.claims)
	delete(r.claims, owner)
	if !r.hasOrphans {
		r.dropped = sets.New(owner).Union(r.dropped)
	}
	r.abandoned.Delete(owner)
}

// edit copies the claims only for a real change, as every node change passes here for every load balancer.
func (r *Registry) edit(owner string, change func(*securitygroup.Claim)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.claims[owner]
	claim := old
	claim.Unread, claim.OnlyLBCs, claim.Unserved = nil, false, false
	change(&claim)
	if old.Unread == nil && old.Backend == claim.Backend && old.Groups.Equal(claim.Groups) &&
		maps.Equal(old.Rules, claim.Rules) {
		return
	}
	edited := make(securitygroup.Claims, len(r.claims)+1)
	maps.Copy(edited, r.claims)
	edited[owner] = claim
	r.claims = edited
}

// unlistedOrphans stands for the load balancers without a Service until AWS has listed them. No name can be the same.
const unlistedOrphans = "(orphans)"

// AwaitOrphans keeps every shared rule in place until AddOrphans has run.
func (r *Registry) AwaitOrphans() {
	r.mu.Lock()
	defer r.mu.Unlock()
	unread := &spec.Spec{Identity: spec.Identity{Class: spec.Unclassed}}
	r.claims = maps.Clone(r.claims)
	r.claims[unlistedOrphans] = securitygroup.Claim{Unread: unread, Unserved: true}
}

// HasOrphans reports whether AddOrphans has run.
func (r *Registry) HasOrphans() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hasOrphans
}

// AddOrphans takes the claims of the cluster's load balancers as AWS lists them, and keeps those that no Service has
// made. Such a load balancer may still serve, until its Service is restored. Only the first call counts.
func (r *Registry) AddOrphans(listed securitygroup.Claims) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasOrphans {
		return
	}
	all := maps.Clone(listed)
	maps.DeleteFunc(all, func(name string, _ securitygroup.Claim) bool { return r.dropped.Has(name) })
	maps.Copy(all, r.claims)
	delete(all, unlistedOrphans)
	r.claims, r.dropped, r.hasOrphans = all, nil, true
}

// AwaitBinding keeps the rules that a TargetGroupBinding may live on, until it makes a claim or is dropped.
func (r *Registry) AwaitBinding(owner string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	unread := &spec.Spec{Identity: spec.Identity{Class: spec.LikeLBC}, TargetType: traffic.IP}
	all := securitygroup.Claims{owner: {Unread: unread}}
	maps.Copy(all, r.claims)
	r.claims = all
}
