package targets

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Change is the operation of a Register or Deregister step. No other package can fill one.
type Change struct {
	group            TargetGroup
	missing, surplus []Target
	vpcRanges        []netip.Prefix
}

// IsOutsideVPC reports whether the target is an address for which ELB cannot tell the zone.
func (c Change) IsOutsideVPC(target Target) bool {
	address, err := netip.ParseAddr(target.ID)
	return err == nil && (c.group.InOtherVPC || podfilter.IsOutside(c.vpcRanges, address))
}

// Group returns the target group, without its members.
func (c Change) Group() TargetGroup { return c.group }

// Missing returns the targets to register, in order.
func (c Change) Missing() []Target { return c.missing }

// Surplus returns the targets to deregister, in order. At a quota, a registration makes room with them.
func (c Change) Surplus() []Target { return c.surplus }

// Steps returns the steps that give one group its targets. A registration awaits nodeRules.
func (c Choice) Steps(group TargetGroup, nodeRules plan.Plan) (register, deregister plan.Plan) {
	change := c.changeFor(group)
	operation := plan.Send(change)
	if len(change.missing) > 0 {
		register = plan.Plan{{
			Action: plan.Register, Resource: group.String(), Operation: operation, Awaits: nodeRules,
			Changes: additions(group, change.missing),
		}}
	}
	if len(change.surplus) > 0 {
		deregister = plan.Plan{{
			Action: plan.Deregister, Resource: group.String(), Operation: operation,
			Changes: removals(group, change.surplus), Interrupts: c.Len() == 0,
		}}
	}
	if len(change.surplus) == len(group.Members.Registered) {
		// The last targets go only once others have taken their place.
		deregister.Requiring(register)
	}
	return register, deregister
}

func (c Choice) changeFor(group TargetGroup) Change {
	change := c.changeOfOwn(group)
	change.missing = slices.DeleteFunc(change.missing, group.Members.Has)
	return change
}

// changeOfOwn takes a wanted target for missing until it is owned, even if the group has it.
func (c Choice) changeOfOwn(group TargetGroup) Change {
	group.Members = group.Members.only(c.owned)
	change := c.changeOf(group)
	change.group = group
	change.group.Members = Members{}
	if c.removeOnly && group.InUse {
		// A target that was to move to another port stays on its old one meanwhile.
		joining := sets.New(IDs(change.missing)...)
		change.missing = nil
		change.surplus = slices.DeleteFunc(change.surplus, func(target Target) bool { return joining.Has(target.ID) })
	}
	slices.SortFunc(change.missing, compare)
	slices.SortFunc(change.surplus, compare)
	return change
}

// The fields of a change that name a target.
const (
	InstanceField = "instance"
	AddressField  = "address"
)

func additions(group TargetGroup, missing []Target) plan.Changes {
	if group.TargetType == traffic.IP {
		return plan.Added(AddressField, IDs(missing)...)
	}
	return plan.Added(InstanceField, IDs(missing)...)
}

func removals(group TargetGroup, surplus []Target) plan.Changes {
	if group.TargetType == traffic.IP {
		return plan.Removed(AddressField, IDs(surplus)...)
	}
	var changes plan.Changes
	for _, target := range surplus {
		if target.Port == group.Port {
			changes = append(changes, plan.Removed(InstanceField, target.ID)...)
		} else {
			changes = append(changes, plan.Removed("port of "+target.ID, target.Port)...)
		}
	}
	return changes
}

// IDs returns each target's ID.
func IDs(list []Target) []string {
	ids := make([]string, len(list))
	for i, target := range list {
		ids[i] = target.ID
	}
	return ids
}

// ChangeOf returns the operation of a Register or Deregister step, and whether the step is one.
func ChangeOf(step *plan.Step) (Change, bool) {
	call, ok := step.Operation.(plan.Call[Change])
	return call.Input, ok
}
