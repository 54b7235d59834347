package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/replacement"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

// Configuration returns the goal of applying the Service. It looks up what the Service only names.
func Configuration(in Input) *Goal {
	g := newGoal(in)
	g.plan = (*Decision).planConfiguration
	g.startUpdate()
	if in.Wanted.Unmanageable != "" {
		g.Refusal = ownership.UnmanageableError(in.Wanted.Unmanageable)
	} else {
		g.Refusal = g.aimAtConfiguration()
	}
	return g
}

func (g *Goal) aimAtConfiguration() error {
	observed := g.Observed
	if err := g.aimAtTakeover(); err != nil || g.Adopts() {
		return err
	}
	var unresolved error
	g.Wanted, unresolved = g.Wanted.WithAllocationIDs(observed.AllocationIDs)
	if err := cmp.Or(g.checkFits(), unresolved, g.checkWeights()); err != nil {
		return err
	}
	g.noteWeights()
	if g.ID.AWSName() != g.ID.Name && !observed.Exists && g.TagsHidden {
		return errors.New("a load balancer with a name of its own is found by its tags, " +
			"and IAM does not allow elasticloadbalancing:DescribeTags")
	}
	if name := g.ID.AWSName(); !observed.Exists && observed.OtherNames.Has(name) {
		return fmt.Errorf("another load balancer has the name %s; choose another with the annotation name", name)
	}
	g.locate()
	if !observed.KnowsVPC() {
		return observed.Err
	}
	if observed.MayLackRecent {
		g.Update.Next.EditedGroups = g.Hints.EditedGroups
	}
	goal := &balancer.Goal{
		Spec: g.Wanted, ID: g.ID, Current: observed.LoadBalancer, Targets: g.Targets,
		TagEdit: tags.NewEdit(g.Wanted, g.Update), Update: g.Update, Now: observed.At, Reads: observed.Reads,
		NamedGroups: observed.NamedGroups,
	}
	g.warnOfWhatCannotChange(goal)
	if err := errors.Join(chooseSubnets(goal, observed), g.chooseGroups(goal)); err != nil {
		return err
	}
	if err := g.checkAdoptedIsNoMoreOpen(goal.Noted); err != nil {
		return err
	}
	g.balancer = goal
	rules := g.nodeRulesOf(observed.LoadBalancer, goal.GroupRefs, g.Update)
	if goal.Kind == spec.Network {
		rules.Rules = g.wantedNetworkRules(goal, rules.Backend)
	}
	g.setNodeRules(rules)
	if goal.RemovesSubnet() {
		g.Lacks = cmp.Or(g.Lacks, observed.Lacking(binding.Health))
	}
	return g.checkRuleLimits()
}

func publicOrInternal(internal bool) string {
	if internal {
		return "internal"
	}
	return "public"
}

// planConfiguration builds forwards and removes backwards: groups, node rules, the load balancer and its
// targets; then what they replaced.
func (d *Decision) planConfiguration(groups securitygroup.Groups, claims securitygroup.Claims) error {
	if d.Adopts() {
		d.planAdoption(groups)
		return nil
	}
	ownGroups, retag, err := d.ensureGroups(groups)
	if err != nil {
		return err
	}
	own := d.ownGroup(d.Wanted.Kind)
	narrowsFirst := d.carries(own) && d.Observed.IsBeingAdopted()
	if narrowsFirst {
		// Its rules are an earlier Service's, and must not admit anyone to the new targets.
		stale := own.Close(groups, d.ID.Cluster, securitygroup.Ingress(d.Wanted), securitygroup.Path{})
		ownGroups = append(ownGroups, stale...)
	}
	ingress := balancer.IngressSteps{OwnGroups: ownGroups}
	if !d.Config.DisableNodeRules {
		// A node rule may name a group that is yet to be made.
		creations := slices.DeleteFunc(slices.Clone(ownGroups), func(step *plan.Step) bool {
			return step.Action != plan.Create
		})
		ingress.NodeRules = d.NodeRules.Open(groups).Requiring(creations)
	}
	steps, err := d.Observed.Settings.Diff(d.balancer, ingress)
	if err != nil {
		return err
	}
	path := steps.Path
	before, after := d.Observed.OwnSubnets(), d.balancer.Subnets
	path.SubnetRanges = append(before.Ranges(), after.Ranges()...)
	var narrow plan.Plan
	if d.carries(own) && !narrowsFirst {
		narrow = own.Close(groups, d.ID.Cluster, securitygroup.Ingress(d.Wanted), path).Requiring(ownGroups)
	}
	cleanup, _ := d.cleanup(d.NodeRules, groups, claims, path, ingress.NodeRules)

	if d.Observed.LBCStays && !d.Config.DisableNodeRules {
		retag = append(retag, d.NodeRules.TakeFromLBC(groups)...)
	}
	reclaim, open := d.finishAdoption(slices.Concat(ingress.Steps(), steps.Plan))
	d.Plan = slices.Concat(reclaim, retag, ingress.Steps(), steps.Plan.Requiring(reclaim), open, narrow, cleanup)
	d.Switchover = slices.Concat(ingress.Steps(), path.Steps())
	d.Unread, d.unasked, d.Waits = steps.Unread, steps.Unasked, d.balancer.Waits
	d.Warnings = slices.Concat(d.Wanted.Warnings, d.balancer.Noted, d.earlierWarnings())
	return nil
}

// checkFits leaves a load balancer as it is if the Service describes its successor.
func (g *Goal) checkFits() error {
	mismatches := g.Observed.Mismatches(g.Wanted)
	if len(mismatches) == 0 || !g.Wanted.Lifecycle.Replace {
		return cmp.Or(g.Observed.Refusal(g.Wanted), g.checkTLS())
	}
	return cmp.Or(g.Observed.CheckReplacement(g.Wanted), errors.New(replacement.Reason(mismatches)))
}

// checkTLS lets a load balancer live on with a slip that it has, but lets the slip take TLS from no further port.
func (g *Goal) checkTLS() error {
	isNew := func(listener spec.Listener) bool { return !g.Observed.Settings.Serves(listener) }
	if g.Wanted.TLSProblem != "" && g.Observed.Settings != nil && slices.ContainsFunc(g.Wanted.Listeners, isNew) {
		return errors.New("the Service cannot be applied: " + g.Wanted.TLSProblem)
	}
	return nil
}

func (g *Goal) warnOfWhatCannotChange(goal *balancer.Goal) {
	observed := g.Observed
	if observed.Exists && observed.Internal != g.Wanted.Internal {
		goal.Noted = append(goal.Noted, event.Warning{
			Reason: event.EditRefused, LeavesOpen: g.Wanted.Internal,
			Message: "the load balancer is still " + publicOrInternal(observed.Internal) +
				": AWS cannot change its scheme. " + spec.ReplacementHint,
		})
	}
	if g.Wanted.Name != "" && g.Wanted.Name != g.ID.AWSName() {
		goal.Warn(event.EditRefused, "the load balancer keeps the name %s: AWS cannot change it. %s",
			g.ID.AWSName(), spec.ReplacementHint)
	}
	if adopt := g.Wanted.Lifecycle.Adopt; adopt != "" && adopt != g.ID.AWSName() && g.ID.Ordinal == 0 {
		goal.Warn(event.EditRefused, "%s is not adopted, as the Service has a load balancer already", adopt)
	}
}
