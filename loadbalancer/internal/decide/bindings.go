package decide

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Bindings returns those of a load balancer that AWS has described: one for each target type that it has or is to get.
func Bindings(in Input) []*binding.Binding {
	lb := in.Observed.LoadBalancer
	if !lb.Exists && (in.Wanted.Kind == spec.External || in.Wanted.Unmanageable != "") {
		return nil
	}
	var all []*binding.Binding
	for _, targetType := range in.targetTypes() {
		all = append(all, in.bindingOf(targetType))
	}
	return append(all, in.otherBindings()...)
}

// MainBinding returns the one that the Service describes, or the first of a load balancer that it does not describe.
func MainBinding(in Input) *binding.Binding {
	if in.isReplaced() {
		return in.bindingOf(in.targetTypes()[0])
	}
	return in.bindingOf(in.Wanted.TargetType)
}

// UnreadBinding stands in for those of a load balancer that AWS has not described yet.
func UnreadBinding(in Input) *binding.Binding {
	b := in.bindingOf(in.Wanted.TargetType)
	if b.Access = binding.Unread; in.Wanted.MayTargetPods() {
		b.Gates = in.gatePolicy()
	}
	return b
}

func (in *Input) targetTypes() []traffic.TargetType {
	lb := in.Observed.LoadBalancer
	types := lb.TargetGroups.For("").TargetTypes()
	switch {
	case !lb.Exists || len(types) == 0:
		return []traffic.TargetType{in.Wanted.TargetType}
	case !slices.Contains(types, in.Wanted.TargetType) && !in.isReplaced() && lb.Refusal(in.Wanted) == nil:
		return append(types, in.Wanted.TargetType)
	}
	return types
}

func (in *Input) bindingOf(targetType traffic.TargetType) *binding.Binding {
	return in.bindingFor(binding.Key{LoadBalancer: in.ID.Name, TargetType: targetType})
}

func (in *Input) bindingFor(key binding.Key) *binding.Binding {
	lb, wanted, targetType := in.Observed.LoadBalancer, in.Wanted, key.TargetType
	if lb.Exists {
		wanted = wanted.As(lb.Kind, targetType)
	}
	b := &binding.Binding{
		Key:              key,
		Object:           in.Service,
		Service:          in.ID.Service,
		Access:           in.access(),
		Provisional:      lb.Provisional,
		BeforeRemoval:    clb.EnableDraining(lb, wanted, in.Hints),
		SubnetIDs:        lb.SubnetIDs,
		SecurityGroupIDs: slices.Concat(lb.GroupIDs, wanted.SecurityGroups.Given, wanted.SecurityGroups.Extra),
		Rules:            in.rulePolicy(),
		SharesRules:      len(in.targetTypes()) > 1 || len(lb.TargetGroups.OtherServices()) > 0,
		Owner:            in.owner(wanted),
		ZoneAdvice:       zoneAdvice(wanted),
		Warnings:         in.handOverWarnings(),
	}
	in.share(b)
	if lb.Exists {
		b.Groups = in.onNodePorts(lb.TargetGroups.For(key.OtherService).OfType(targetType)).WithoutMembers()
	}
	for i, group := range b.Groups {
		b.Groups[i].DeregistrationDelay = deregistrationDelay(wanted, group)
	}
	if wanted.Kind == spec.Network {
		for _, listener := range wanted.Listeners {
			b.Planned = append(b.Planned, balancer.GroupFor(listener))
		}
	}
	if targetType == traffic.IP {
		b.Backend, b.Gates = podsOf(wanted), in.gatePolicy()
	} else {
		b.Backend = in.nodesOf(wanted)
	}
	return b
}

// deregistrationDelay goes by the Service, which costs no call. If AWS has another, a drain is only seen later.
func deregistrationDelay(wanted *spec.Spec, group targets.TargetGroup) time.Duration {
	for _, listener := range wanted.Listeners {
		if listener.Port == group.ServicePort || (group.ServicePort == 0 && listener.BackendPort == group.Port) {
			return listener.TargetGroupAttributes.DeregistrationDelay()
		}
	}
	return 0
}

func (in *Input) share(b *binding.Binding) {
	if owned := in.OwnedTargets; in.Wanted.SharesGroups {
		b.Owned = func() sets.Set[targets.Target] { return owned(b.Key) }
	}
}

func (in *Input) owner(forTargets *spec.Spec) owner {
	lb := in.Observed.LoadBalancer
	o := owner{Input: *in, forTargets: forTargets}
	o.takesServicesRules = !in.isReplaced() && lb.Refusal(in.Wanted) == nil && len(lb.Mismatches(in.Wanted)) == 0
	// A binding is kept for long, and must not hold on to old reads.
	lb.TargetGroups = lb.TargetGroups.WithoutMembers()
	o.Observed, o.Targets = balancer.Observed{LoadBalancer: lb}, targets.Choice{}
	return o
}

func podsOf(wanted *spec.Spec) targets.Pods {
	pods := targets.Pods{PortNames: map[int32]string{}}
	for number, port := range wanted.ServicePorts {
		pods.PortNames[number] = port.Name
	}
	return pods
}

// nodesOf keeps to the last good selection while a Service's is malformed.
func (in *Input) nodesOf(wanted *spec.Spec) targets.Nodes {
	selection := wanted.Nodes
	if selection.Unreadable && in.LastSelection != nil {
		selection = *in.LastSelection
		selection.Local, selection.OnlyWithPods = wanted.Nodes.Local, wanted.Nodes.OnlyWithPods
	}
	return targets.Nodes{
		Selection: selection,
		IsClassic: wanted.Kind == spec.Classic,
		CrossZone: wanted.Attributes[spec.CrossZoneKey] == "true",
	}
}

func (in *Input) access() binding.Access {
	isActive := in.Roles.Active() == in.ID.Ordinal
	// While IAM hides tags, the deletion of a Service that retains is refused.
	isBeingEmptied := in.Service.DeletionTimestamp != nil && in.Wanted.Lifecycle.Retain && isActive && !in.TagsHidden
	switch {
	case !in.Observed.Exists:
		return binding.Absent
	case in.Wanted.Unmanageable != "":
		return binding.ReadOnly
	case in.Observed.IsBeingAdopted(), isBeingEmptied, !spec.WantsLoadBalancer(in.Service, in.Config):
		return binding.RemoveOnly
	}
	return binding.ReadWrite
}

func (in *Input) gatePolicy() targets.GatePolicy {
	switch in.Roles[in.ID.Ordinal].Stage {
	case record.Active:
		return targets.UntilHealthy
	case record.Successor:
		// It has no clients yet, and must hold up no rollout.
		return targets.NoGates
	}
	// Its health check may be one that the new pods cannot pass.
	return targets.UntilChecked
}

func (in *Input) rulePolicy() binding.RulePolicy {
	switch {
	case in.Config.DisableNodeRules:
		return binding.IgnoreRules
	case in.Wanted.SecurityGroups.NodeRules == spec.WithoutNodeRules && !in.isReplaced():
		return binding.RevokeRules
	}
	return binding.ManageRules
}

// onNodePorts moves a group's targets to the Service's node port if no new group will take its listener,
// or if they are there already.
func (in *Input) onNodePorts(groups targets.TargetGroups) targets.TargetGroups {
	groups = slices.Clone(groups)
	for i, group := range groups {
		getsNoSuccessor := in.isReplaced() || group.TargetType != in.Wanted.TargetType
		ports := group.Members.RegisteredPorts().Delete(group.Port)
		if group.IsClassic || (!getsNoSuccessor && ports.Len() == 0) {
			continue
		}
		groups[i].ServicePort = in.servicePortOf(group)
		nodePort := in.Wanted.ServicePorts[groups[i].ServicePort].NodePort
		if group.TargetType == traffic.Instance && nodePort != 0 && (getsNoSuccessor || ports.Has(nodePort)) {
			groups[i].Port = nodePort
		}
	}
	return groups
}

func (in *Input) servicePortOf(group targets.TargetGroup) int32 {
	if port := cmp.Or(group.ServicePort, cmp.Or(in.Hints.EditedGroups[group.Name]...)); port != 0 {
		return port
	}
	return in.ID.ServicePortOf(group, maps.Keys(in.Wanted.ServicePorts))
}

func zoneAdvice(wanted *spec.Spec) string {
	isFull := wanted.Profile == cloudconfig.ProfileFull
	advice := "add a subnet there"
	if len(wanted.Subnets) > 0 || (isFull && !wanted.FollowsSubnets) {
		advice = "add one to the annotation subnets"
	}
	if !isFull && !wanted.FollowsSubnets {
		advice += ", and set the annotation profile: full"
	}
	return advice
}

func (in *Input) handOverWarnings() (warnings event.Warnings) {
	if in.Wanted.Kind == spec.External {
		warnings.Add(event.EditRefused, []string{in.ID.Name}, "annotation type names another controller, but "+
			"load balancer %s is this one's: it follows the nodes and takes no other edit. Undo the edit, or create "+
			"a new Service for the other controller, move clients to it, and delete this one")
	}
	return warnings
}
