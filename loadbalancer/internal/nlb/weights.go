package nlb

import (
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// diffOtherServices makes and configures their target groups. The targets controller fills them.
func (d *differ) diffOtherServices() (steps plan.Plan) {
	for _, want := range d.OtherListeners() {
		group := d.have.GroupFor(d.ID, want, d.Current.TargetGroups, d.Update.Old)
		if _, isShared := d.otherGroups[group.Name]; isShared {
			continue
		}
		var create plan.Plan
		if group.ARN == "" {
			create = d.createGroup(group).Requiring(d.created, d.ingress.NodeRules)
		}
		attributes, shapeTraffic := d.diffGroupAttributes(group, want)
		settings := d.inSafeOrder(group, want, d.diffHealthCheck(group, want.Health), attributes.Requiring(create))
		steps, d.otherGroups[group.Name] = slices.Concat(steps, create, settings), create
		if shapeTraffic {
			d.otherGroups[group.Name] = slices.Concat(create, attributes)
		}
	}
	return steps
}

// weigh returns the forwarding that the Service asks for, and the steps that ready the other Services' groups.
func (d *differ) weigh(want spec.Listener, own targets.TargetGroup) (f Forwarding, ready plan.Plan) {
	if want.Weights == nil {
		return forwardTo(own, targets.TargetGroup{}), nil
	}
	f = Forwarding{Groups: []WeightedGroup{{own, want.Weights.Own, true}}, Sticky: want.Weights.Sticky}
	for _, backend := range want.Weights.Others {
		named := WeightedGroup{Weight: *backend.Weight, IsOurs: backend.Listener != nil}
		if named.IsOurs {
			named.TargetGroup = d.have.GroupFor(d.ID, *backend.Listener, d.Current.TargetGroups, d.Update.Old)
			named.Health = backend.Listener.Health
		} else {
			named.TargetGroup, _ = d.NamedGroups.Named(GroupName(backend.TargetGroupARN))
		}
		f.Groups, ready = append(f.Groups, named), append(ready, d.otherGroups[named.Name]...)
	}
	return f, ready
}

// isWeighted is also true of a listener that is to stop splitting its connections. One that someone has split by
// hand is left so.
func (d *differ) isWeighted(want spec.Listener) bool {
	wasSplit := len(d.have.Listeners[want.Port].Forwarding.Groups) > 1 && d.Update.Old.Settings.Has(record.Weights)
	return want.Weights != nil || wasSplit
}

// nextWeights returns the wanted ones, unless they give more traffic to a group without a healthy target.
// The weights then stay, and new groups join with none: ELB checks only the groups that a listener names.
func (d *differ) nextWeights(want spec.Listener, wanted Forwarding) Forwarding {
	have, own := d.have.Listeners[want.Port], wanted.Groups[0]
	current := have.Forwarding
	if have.Protocol != want.Protocol || have.Group.Protocol != own.Protocol || have.Group.IPv6 != own.IPv6 {
		// Nothing can stay, so it begins as a new listener does.
		if current = (Forwarding{Groups: []WeightedGroup{own}}); own.Weight == 0 {
			return wanted
		}
	}
	var unready []string
	for _, named := range wanted.Groups {
		if wanted.shareOf(named.TargetGroup) > current.shareOf(named.TargetGroup) &&
			named.Members.Count(nodefilter.Healthy) == 0 {
			unready = append(unready, named.describe())
		}
	}
	if len(unready) == 0 {
		return wanted
	}
	d.Waits = append(d.Waits, balancer.Wait{
		Reason: "ShiftingWeights",
		Message: fmt.Sprintf("the weights of port %d change once there is a healthy target in %s", want.Port,
			event.Some(unready)),
	})
	held := Forwarding{Sticky: current.Sticky || wanted.Sticky}
	held.Groups = slices.DeleteFunc(slices.Clone(current.Groups), func(named WeightedGroup) bool {
		return named.Weight == 0
	})
	for _, named := range wanted.Groups {
		if _, isNamed := held.weightOf(named.TargetGroup); !isNamed {
			named.Weight = 0
			held.Groups = append(held.Groups, named)
		}
	}
	if len(held.Groups) > spec.MaxWeightedGroups {
		d.Warn(event.EditRefused, "port %d has no room for new target groups beside those that serve it, as a "+
			"listener takes %d; first give the old ones the weight 0",
			want.Port, spec.MaxWeightedGroups)
		return have.Forwarding
	}
	return held
}

func (g WeightedGroup) describe() string {
	if g.OtherService != "" {
		return "Service " + g.OtherService
	}
	return g.String()
}
