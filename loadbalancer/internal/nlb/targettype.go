package nlb

import (
	"slices"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// A listener changes its target type in three moves. ELB checks only the targets of a group that a listener names,
// so the new group first joins the listener with no weight. Once it has a healthy target, it takes the old one's
// place. The old one then stays for a while, for the connections that it has.

// oldGroupStays is AWS's default deregistration delay.
const oldGroupStays = 5 * time.Minute

// mustStandBy reports whether a listener stays on its group of the other type until this one has a healthy target.
func (d *differ) mustStandBy(want spec.Listener, group targets.TargetGroup) bool {
	have := d.have.Listeners[want.Port]
	old := d.groupOf(want.Port)
	canShareListener := have.Protocol == want.Protocol && old.Protocol == group.Protocol && old.IPv6 == group.IPv6
	return d.servesOtherType(old) && canShareListener && group.Members.Count(nodefilter.Healthy) == 0
}

// servesOtherType reports whether a listener's group is of the other target type, and can still reach the Service.
func (d *differ) servesOtherType(group targets.TargetGroup) bool {
	hasPort := group.TargetType == traffic.IP || d.ServicePorts[group.ServicePort].NodePort != 0
	return group.TargetType != d.TargetType && len(group.Members.Registered) > 0 && hasPort
}

// groupOf returns the one that a port's listener forwards to, with its members.
func (d *differ) groupOf(port int32) targets.TargetGroup {
	return d.Current.WithMembers(targets.TargetGroups{d.have.Listeners[port].Group})[0]
}

// formerGroupsToKeep returns those of another type or Service that a listener has lately left.
func (d *differ) formerGroupsToKeep() targets.TargetGroups {
	switchedAt := d.Update.Old.SwitchedAt
	for _, want := range d.Listeners {
		for _, old := range d.Current.WithMembers(d.have.Listeners[want.Port].Forwarding.Ours()) {
			if old.OtherService == "" {
				old.ServicePort = want.Port
			}
			_, stays := d.forwardedTo.Named(old.Name)
			hadClients := d.have.Listeners[want.Port].Forwarding.shareOf(old) > 0 && d.servesOtherType(old)
			if !stays && (hadClients || old.OtherService != "") {
				switchedAt = d.Now.UTC().Truncate(time.Second)
			}
		}
	}
	if d.Now.Sub(switchedAt).Abs() >= oldGroupStays {
		return nil
	}
	d.Update.Next.SwitchedAt = switchedAt
	return slices.DeleteFunc(slices.Clone(d.Current.TargetGroups), func(group targets.TargetGroup) bool {
		return group.TargetType == d.TargetType && group.OtherService == ""
	})
}
