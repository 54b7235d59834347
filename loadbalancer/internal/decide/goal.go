// Package decide turns what is wanted and what was observed into a plan. It is pure: it has no context,
// client, clock or lock, and what it lacks it asks for in its result.
package decide

import (
	"cmp"
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Input is all that a decision rests on.
type Input struct {
	ID       ownership.LoadBalancer
	Service  *v1.Service
	Wanted   *spec.Spec
	Observed balancer.Observed
	// Targets are those of the binding that MainBinding returns. A deletion needs only their Nodes.
	Targets targets.Choice
	// LastSelection is the last choice of nodes that could be read, or nil.
	LastSelection *nodefilter.Selection

	// OwnedTargets returns those that a binding has registered in groups that it shares.
	OwnedTargets func(binding.Key) sets.Set[targets.Target]
	// OtherServices holds those that exist of the ones that its target groups are for, by name.
	OtherServices spec.Services

	Hints record.Hints
	// FirstSight says that this process has not brought the hints up to date yet.
	FirstSight bool
	Roles      record.Roles
	// MayHavePredecessors says that the Service has had several load balancers, and that Roles has all that are left.
	MayHavePredecessors bool
	// SettledRules are the node rules of the last configuration that was applied whole, or nil while one is not.
	SettledRules securitygroup.Rules
	// ClaimedRules are all that the load balancer has needed since then.
	ClaimedRules securitygroup.Rules

	// TagsHidden says that IAM has lately denied reading tags.
	TagsHidden bool
	// NLBGroupsDenied says that it has lately denied making an NLB with security groups.
	NLBGroupsDenied bool
	Config          cloudconfig.LoadBalancer
	// ClusterName is --cluster-name.
	ClusterName string
}

// isReplaced reports whether the Service describes another load balancer than this.
func (in *Input) isReplaced() bool { return in.Roles.Wanted() != in.ID.Ordinal }

// Goal is where a sync should end.
type Goal struct {
	Input
	// Evaluation is that of the main binding.
	Evaluation binding.Evaluation
	// Lacks is a read to make before the goal is worked out again, or 0.
	Lacks binding.Parts
	// Refusal is why the Service cannot be applied.
	Refusal error
	// Claim is the node rules that traffic uses before, during or after the plan. It is nil if they are not known.
	Claim *securitygroup.Claim
	// NodeRules is those that it uses afterwards.
	NodeRules securitygroup.NodeRules
	Update    *record.Update

	// plan finds the steps that lead to this kind of goal.
	plan    func(*Decision, securitygroup.Groups, securitygroup.Claims) error
	deletes bool
	// adopted is the load balancer to take over. It does not exist unless there is one.
	adopted  balancer.LoadBalancer
	balancer *balancer.Goal
}

// Refusal is an error that only an edit of the Service can mend, or a change to the account's setup.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }

func (r Refusal) Unwrap() error { return r.Err }

// Refuse returns the goal's refusal, marked as one unless the Service is another controller's or AWS could not be read.
func (g *Goal) Refuse() error {
	if errors.Is(g.Refusal, cloudprovider.ImplementedElsewhere) ||
		(g.Observed.Err != nil && errors.Is(g.Refusal, g.Observed.Err)) {
		return g.Refusal
	}
	return Refusal{g.Refusal}
}

func newGoal(in Input) *Goal {
	g := &Goal{Input: in, Update: &record.Update{Old: in.Hints}}
	if in.Observed.Exists {
		g.ID = in.ID.KnownAs(in.Observed.Name)
	} else {
		g.ID = in.ID.KnownAs(in.ID.NameFor(in.Wanted))
	}
	return g
}

// locate finds the security groups behind the targets.
func (g *Goal) locate() {
	main := MainBinding(g.Input)
	g.Evaluation = main.Locate(g.ID.Cluster, g.Observed.Of(g.Observed.WithMembers(main.Groups)), g.Targets)
	g.Evaluation.Claimed, g.Lacks = g.ClaimedRules, g.Evaluation.Lacks
}

// setNodeRules takes those that traffic uses once the plan has run, and claims them with those that it uses now.
func (g *Goal) setNodeRules(rules securitygroup.NodeRules) {
	g.Evaluation.SetNodeRules(rules)
	g.NodeRules, g.Lacks = g.Evaluation.NodeRules, g.Evaluation.Lacks
	live := g.Evaluation.Owner.NodeRules(g.Evaluation)
	g.Claim = &securitygroup.Claim{
		Rules: live.Rules.Union(rules.Rules), Groups: g.NodeRules.Groups, Backend: live.Backend || rules.Backend,
	}
}

// Subnets returns those that the load balancer is to be in.
func (g *Goal) Subnets() subnets.Subnets {
	if g.balancer != nil {
		return g.balancer.Subnets
	}
	return g.Observed.OwnSubnets()
}

// Name returns the one that the load balancer has in AWS, or is to get.
func (g *Goal) Name() string {
	name := g.ID.AWSName()
	for _, lb := range g.Observed.OfEachKind {
		name = cmp.Or(lb.Name, name)
	}
	return name
}
