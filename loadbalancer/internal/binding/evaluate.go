package binding

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// DrainingCheckInterval is how often AWS is asked whether targets have drained, for the sake of their node rules.
const DrainingCheckInterval = time.Minute

// Evaluation is where a binding's targets are, and which rules they need.
type Evaluation struct {
	*Binding
	Observed Observed
	Targets  targets.Choice
	// Claimed are all the node rules that the load balancer has needed since it was last configured.
	Claimed securitygroup.Rules

	// Lacks is a read to make before the binding is evaluated again, or 0.
	Lacks Parts
	// Unlocated are the pods whose network interfaces that read is to find. AwaitsInterface says that EC2 lacks one.
	Unlocated       []PodAddress
	AwaitsInterface bool

	// Behind are the targets' security groups.
	Behind securitygroup.NodeGroups
	// NodeRules is empty while the VPC is not known.
	NodeRules securitygroup.NodeRules
	// Draining says that a security group keeps its rules only until targets have drained.
	Draining bool
}

// Locate finds the security groups behind the targets, and asks for any read that choosing them has lacked.
func (b *Binding) Locate(cluster awsapi.Cluster, observed Observed, choice targets.Choice) Evaluation {
	e := Evaluation{Binding: b, Observed: observed, Targets: choice, Behind: securitygroup.NoNodeGroups()}
	e.Behind.Incomplete = b.SharesRules
	for placement := range choice.Placements() {
		observed.SecurityGroups.AddBehind(&e.Behind, cluster, placement.Name, e.groupsOf(placement))
	}
	slices.Sort(e.Behind.Ambiguous)

	var needed Parts
	if len(e.Unlocated) > 0 && !observed.Failed.Has(VPC) {
		needed |= Interfaces
	}
	if len(choice.Held(nodefilter.HealthUnread)) > 0 {
		needed |= Health
	}
	if e.Behind.Unlisted {
		needed |= SecurityGroups
	}
	if len(e.Subnets()) < len(b.SubnetIDs) || choice.MayBeInNewSubnet() {
		needed |= Subnets
	}
	e.Lacks = observed.Lacking(needed)
	return e
}

// groupsOf returns a target's security groups as far as they are known, and notes what is not.
func (e *Evaluation) groupsOf(target targets.Placement) (groupIDs []string) {
	isUnknown, instance := target.IsUnknown, target.Node.Instance
	if pod := target.Pod; pod != nil && e.Rules == ManageRules {
		var asked bool
		switch groupIDs, asked = e.Observed.PodGroups[pod.Address]; {
		case !asked:
			e.Unlocated = append(e.Unlocated, PodAddress{Endpoint: pod, InstanceID: target.Node.InstanceID})
			isUnknown = true
		case groupIDs == nil && pod.IsPod:
			// Its node's groups are the best guess, but an interface of its own may yet show.
			e.AwaitsInterface, isUnknown = true, true
		}
	}
	e.Behind.Incomplete = e.Behind.Incomplete || isUnknown
	if len(groupIDs) == 0 && instance != nil {
		return instance.SecurityGroupIDs
	}
	return groupIDs
}

// Evaluate is Locate, with the node rules that the load balancer lives on now.
func (b *Binding) Evaluate(
	cluster awsapi.Cluster, observed Observed, choice targets.Choice, claimed securitygroup.Rules,
) Evaluation {
	if b.Access == Absent {
		return Evaluation{Binding: b, Observed: observed, Targets: choice}
	}
	e := b.Locate(cluster, observed, choice)
	e.Claimed = claimed
	if e.gatesAreDue() || e.nodeDrainsAreDue() {
		e.Lacks = cmp.Or(observed.Lacking(Health)&Health, e.Lacks)
	}
	if observed.KnowsVPC() {
		e.SetNodeRules(b.Owner.NodeRules(e))
	}
	return e
}

// Subnets returns those that the load balancer is in.
func (e *Evaluation) Subnets() subnets.Subnets { return e.Observed.Subnets.Only(e.SubnetIDs) }

// Claim returns the node rules that traffic uses, and whether they are known.
func (e *Evaluation) Claim() (securitygroup.Claim, bool) {
	return e.NodeRules.Claim, e.Access != Absent && e.Observed.KnowsVPC() && !e.Provisional
}

func (e *Evaluation) gatesAreDue() bool {
	wait, waiting := e.Targets.GateCheckIn(e.Observed.Groups, e.Gates, e.Observed.At)
	return waiting && wait == 0
}

// nodeDrainsAreDue reports whether it is time to ask AWS again about nodes that it may still be draining.
func (e *Evaluation) nodeDrainsAreDue() bool {
	groups := e.Observed.Groups
	isUnknown := func(group targets.TargetGroup) bool { return group.Members.DrainingUnknown }
	isDue := slices.ContainsFunc(groups, isUnknown) || groups.DrainCheckIn(e.Observed.At) == 0
	return isDue && e.Targets.NodeDrains(groups).AwaitAWS()
}

// SetNodeRules sets the node rules, on the groups behind the targets and on those of the instances that are leaving.
// ELB goes on using a deregistered target for minutes, so its rules stay for as long as AWS lists it.
func (e *Evaluation) SetNodeRules(rules securitygroup.NodeRules) {
	e.NodeRules = rules
	e.NodeRules.Groups = e.Behind
	if !e.NodeRules.HasRulesOnUnusedGroups(e.Observed.SecurityGroups) {
		return
	}
	leaving := sets.New(e.Targets.Leaving...)
	unknown, due := false, false
	for _, group := range e.Observed.Groups {
		members := group.Members
		leaving.Insert(targets.IDs(members.Draining.UnsortedList())...)
		unknown = unknown || members.DrainingUnknown
		due = due || (members.Draining.Len() > 0 && e.Observed.At.Sub(members.ReadAt) >= DrainingCheckInterval)
	}
	if unknown || due {
		e.Lacks = cmp.Or(e.Lacks, e.Observed.Lacking(Health))
	}

	draining := securitygroup.NodeGroups{Keep: sets.New[string](), Incomplete: unknown}
	for id := range leaving {
		if instance := e.Targets.Nodes.Instance(id); instance != nil && len(instance.SecurityGroupIDs) > 0 {
			draining.Keep.Insert(instance.SecurityGroupIDs...)
		} else {
			draining.Incomplete = true
		}
	}
	e.Draining = draining.Incomplete || !e.Behind.Open.IsSuperset(draining.Keep)
	e.NodeRules.Groups = e.Behind.Union(draining)
}

// TargetWarnings returns what is odd about the targets, for a load balancer in these zones.
func (e *Evaluation) TargetWarnings(zones []string) []event.Warning {
	around := targets.Surroundings{Zones: zones, ZoneAdvice: e.ZoneAdvice}
	if e.Rules == ManageRules && len(e.NodeRules.Rules) > 0 {
		around.WithoutRules = e.Behind.Ambiguous
	}
	return slices.Concat(e.Warnings, e.Targets.Warnings(around))
}
