// Package decide turns what is wanted and what was observed into a plan. It is pure: it has no context,
// client, clock or lock, and what it lacks it asks for in its result.
package decide

import (
	"cmp"
	"errors"
	"fmt"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Input is all that a decision rests on.
type Input struct {
	Scope    scope.Scope
	ID       ownership.LoadBalancer
	Wanted   *spec.Spec
	Observed balancer.Observed
	Targets  targets.Choice

	Hints record.Hints
	// FirstSight says that this process has not brought the hints up to date yet.
	FirstSight bool
	// SettledRules are the node rules of the last configuration that was applied whole, or nil while one is not.
	SettledRules securitygroup.Rules
	// ClaimedRules are all that the load balancer has needed since then.
	ClaimedRules securitygroup.Rules

	Config cloudconfig.LoadBalancer
	// ClusterName is --cluster-name.
	ClusterName string
}

// Goal is where a sync should end.
type Goal struct {
	Input
	// Lacks is a read to make before the goal is worked out again, or 0.
	Lacks balancer.Parts
	// Unlocated are the pods whose network interfaces that read is to find. AwaitsInterface says that EC2 lacks one.
	Unlocated       []balancer.PodAddress
	AwaitsInterface bool
	// Refusal is why the Service cannot be applied.
	Refusal error
	// Claim is the node rules that traffic uses before, during or after the plan. It is nil if they are not known.
	Claim *securitygroup.Claim
	// Need is those that it uses afterwards.
	Need securitygroup.Need
	// Draining says that a security group keeps its rules only until targets have drained.
	Draining bool
	Update   *record.Update
	// adopted is the load balancer to take over. It does not exist unless there is one.
	adopted balancer.LoadBalancer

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

// NewGoal looks up what the Service only names, and works out the node rules that it needs.
func NewGoal(in Input) *Goal {
	g := &Goal{Input: in, Update: &record.Update{Old: in.Hints}}
	g.ID = in.ID.KnownAs(in.ID.NameFor(in.Wanted))
	if in.Observed.Exists {
		g.ID = in.ID.KnownAs(in.Observed.Name)
	}
	switch {
	case in.Scope == scope.Deletion:
		g.aimAtDeletion()
		g.Refusal = g.checkDeletion()
	case in.Wanted.Unmanageable != "":
		if in.Scope == scope.Targets {
			// It still claims its rules: other deletions wait until it has.
			g.aimAtTargets()
		}
		g.Refusal = ownership.UnmanageableError(in.Wanted.Unmanageable)
	case in.Scope.TargetsOnly():
		g.aimAtTargets()
	default:
		g.startUpdate()
		g.Refusal = g.aimAtConfiguration()
	}
	return g
}

// Subnets returns those that the load balancer is to be in.
func (g *Goal) Subnets() subnets.Subnets {
	if g.balancer != nil {
		return g.balancer.Subnets
	}
	return g.Observed.OwnSubnets()
}

func (g *Goal) aimAtTargets() {
	if !g.Observed.Exists {
		g.Lacks, g.Claim = g.Observed.Lacking(0)&balancer.Description, &securitygroup.Claim{}
	} else {
		groups := g.findNodeGroups()
		if g.Observed.KnowsVPC() {
			g.Need = g.liveNeed(groups, g.Update)
			g.keepForDrainingTargets(&g.Need.Claim)
			g.Claim = &g.Need.Claim
		}
	}
	if g.Observed.Provisional {
		// Its claim stays as presumed at start-up.
		g.Claim = nil
	}
}

func (g *Goal) aimAtConfiguration() error {
	observed := g.Observed
	if err := g.aimAtTakeover(); err != nil || g.Adopts() {
		return err
	}
	if err := cmp.Or(observed.Replacement(g.Wanted), observed.Refusal(g.Wanted)); err != nil {
		return err
	}
	if g.ID.AWSName() != g.ID.Name && !observed.Exists && observed.TagsHidden {
		return errors.New("a load balancer with a name of its own is found by its tags, " +
			"and IAM does not allow elasticloadbalancing:DescribeTags")
	}
	if name := g.ID.AWSName(); !observed.Exists && observed.OtherNames.Has(name) {
		return fmt.Errorf("another load balancer has the name %s; choose another with the annotation name", name)
	}
	groups := g.findNodeGroups()
	if !observed.KnowsVPC() {
		return observed.Err
	}
	if observed.MayLackRecent {
		g.Update.Next.EditedGroups = g.Hints.EditedGroups
	}
	goal := &balancer.Goal{
		Spec: g.Wanted, ID: g.ID, Current: observed.LoadBalancer, Targets: g.Targets,
		TagEdit: tags.NewEdit(g.Wanted, g.Update), Update: g.Update,
	}
	if observed.Exists && observed.Internal != g.Wanted.Internal {
		goal.Noted = append(goal.Noted, spec.Warning{
			Reason: spec.EditRefused, LeavesOpen: g.Wanted.Internal,
			Message: "the load balancer is still " + publicOrInternal(observed.Internal) +
				": AWS cannot change its scheme. " + spec.ReplacementHint,
		})
	}
	if g.Wanted.AsksOtherTargetType {
		goal.Warn(spec.EditRefused, "the load balancer keeps the target type %s. %s",
			spec.TargetType(g.Wanted.Pods), spec.ReplacementHint)
	}
	if g.Wanted.Name != "" && g.Wanted.Name != g.ID.AWSName() {
		goal.Warn(spec.EditRefused, "the load balancer keeps the name %s: AWS cannot change it. %s",
			g.ID.AWSName(), spec.ReplacementHint)
	}
	if adopt := g.Wanted.Life.Adopt; adopt != "" && adopt != g.ID.AWSName() && g.ID.Ordinal == 0 {
		goal.Warn(spec.EditRefused, "%s is not adopted, as the Service has a load balancer already", adopt)
	}
	if err := errors.Join(chooseSubnets(goal, observed), g.chooseGroups(goal)); err != nil {
		return err
	}
	if err := g.checkAdoptedIsNoMoreOpen(goal.Noted); err != nil {
		return err
	}
	g.balancer = goal
	g.Need = g.needOf(observed.LoadBalancer, goal.GroupRefs, g.Update)
	g.Need.Groups = groups
	if goal.Kind == spec.Network {
		g.Need.Rules = g.wantedNetworkRules(goal)
	}
	g.keepForDrainingTargets(&g.Need.Claim)

	live := g.liveNeed(g.Need.Groups, &record.Update{Old: g.Hints})
	g.Claim = &securitygroup.Claim{
		Rules: live.Rules.Union(g.Need.Rules), Groups: g.Need.Groups, Backend: live.Backend || g.Need.Backend,
	}
	return g.checkRuleLimits()
}

func publicOrInternal(internal bool) string {
	if internal {
		return "internal"
	}
	return "public"
}

func (g *Goal) aimAtDeletion() {
	for _, lb := range g.Observed.Remains {
		if lb.Exists {
			// This records the shared groups that it carries, of which nothing tells once it is gone.
			g.needOf(lb, g.attachedRefs(lb), g.Update)
		}
	}
	g.Need = g.noNeed()
	g.Need.Namesake = g.Observed.Namesake
}
