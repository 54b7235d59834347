package nlb

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// differ works out the steps for one load balancer.
type differ struct {
	*balancer.Goal
	have    Settings
	ingress balancer.IngressSteps
	// arn is the name while the load balancer is yet to be created, by the step in created.
	arn     *string
	created plan.Plan
	path    securitygroup.Path
	// network is as the steps so far will leave it.
	network network
	// unread counts the wanted values that cannot be compared, and denied are the IAM actions that it would take.
	unread  int
	denied  []string
	unasked int
	// switching are the ports whose new target group stands by.
	switching []int32
	// otherGroups holds the steps that ready each target group of another Service, by its name.
	otherGroups map[string]plan.Plan
	// forwardedTo are our groups that the listeners name afterwards.
	forwardedTo targets.TargetGroups
}

func (d *differ) noteDenied(action string, values int) {
	d.unread += values
	if !slices.Contains(d.denied, action) {
		d.denied = append(d.denied, action)
		d.Warn(event.PermissionMissing, "some settings are not applied, as IAM does not allow %s", action)
	}
}

// Diff implements balancer.Settings.
func (s Settings) Diff(goal *balancer.Goal, ingress balancer.IngressSteps) (balancer.Steps, error) {
	d := &differ{Goal: goal, have: s, ingress: ingress, arn: new(cmp.Or(goal.Current.ARN, goal.ID.AWSName()))}
	d.otherGroups = map[string]plan.Plan{}
	if !goal.Current.Exists {
		d.created = d.create().Requiring(ingress.Steps())
	}
	network, err := d.diffNetwork()
	if err != nil {
		return balancer.Steps{}, err
	}
	d.path.Groups = d.attachGroups().Requiring(d.created, ingress.Steps())
	attributes := d.diffAttributes().Requiring(d.created)
	ports, capacity := d.diffPorts(), d.diffCapacity()
	if len(d.switching) > 0 {
		d.Waits = append(d.Waits, balancer.Wait{
			Reason: "SwitchingTargetType",
			Message: "the target type changes on " + event.Ports(d.switching) +
				" once the new target group has a healthy target",
		})
	}
	return balancer.Steps{
		Plan:    slices.Concat(d.created, network, d.path.Groups, attributes, ports, capacity),
		Path:    d.path,
		Unread:  d.unread,
		Unasked: d.unasked,
	}, nil
}

// diffPorts builds each wanted port, and then removes what that has replaced.
func (d *differ) diffPorts() plan.Plan {
	stale := d.removeStaleListeners().Requiring(d.ingress.Steps())
	addsPort := slices.ContainsFunc(d.Listeners, func(want spec.Listener) bool {
		return d.have.Listeners[want.Port].ARN == ""
	})
	// At a quota there is no room to make before breaking.
	crowded := addsPort && d.Targets.Crowded()
	var makeWay plan.Plan
	if crowded || len(d.Listeners)+len(stale) > spec.MaxNetworkListeners {
		makeWay, stale = stale, nil
	}
	build := d.diffOtherServices()
	var leave plan.Plan
	var kept targets.TargetGroups
	for _, want := range d.Listeners {
		group := d.have.GroupFor(d.ID, want, d.Current.TargetGroups, d.Update.Old)
		steps, deregister := d.diffPort(want, group, makeWay)
		build, leave, kept = append(build, steps...), append(leave, deregister...), append(kept, group)
	}
	stale.Requiring(d.path.Groups, d.path.Listeners)
	d.path.Listeners = slices.Concat(makeWay, d.path.Listeners, stale)
	for _, group := range d.forwardedTo {
		if _, isListed := kept.Named(group.Name); !isListed && group.OtherService != "" {
			kept = append(kept, group)
		}
	}
	retire := slices.Concat(d.diffTags(kept), stale,
		d.removeGroupsBut(slices.Concat(kept, d.forwardedTo, d.formerGroupsToKeep())))
	if crowded {
		return slices.Concat(leave, makeWay, build, retire)
	}
	return slices.Concat(makeWay, build, leave, retire)
}

// diffPort fills a target group, and then points the port's listener at it.
func (d *differ) diffPort(
	want spec.Listener, group targets.TargetGroup, makeWay plan.Plan,
) (steps, deregister plan.Plan) {
	if !slices.Contains(d.ID.TargetGroupNames(balancer.GroupFor(want), want.Port), group.Name) {
		d.Update.Next.EditedGroups.Add(want.Port, group.Name)
	}
	var create plan.Plan
	if group.ARN == "" {
		create = d.createGroup(group).Requiring(d.created, d.ingress.NodeRules)
	}
	healthCheck := d.diffHealthCheck(group, want.Health)
	attributes, shapeTraffic := d.diffGroupAttributes(group, want)
	register, deregister := d.Targets.Steps(group, d.ingress.NodeRules)
	ready := slices.Concat(d.created, d.ingress.Steps(), d.path.Groups, makeWay, create, register)
	if !d.isWeighted(want) && d.wouldServeNobody(want, group, register) {
		d.Warn(event.EditRefused, "port %d stays on its old target group, as ELB takes no instance into the new one",
			want.Port)
		ready = append(ready, plan.Unknown()...)
	}
	if shapeTraffic {
		ready = append(ready, attributes...)
	}
	if want.IPv6 || want.Protocol.CarriesUDP() {
		// These listeners cannot be made on the other address type.
		ready = append(ready, d.path.AddressType...)
	}
	group.Health = want.Health
	slices.Concat(attributes, register).Requiring(d.created, create)
	settings := d.inSafeOrder(group, want, healthCheck, attributes)
	return slices.Concat(create, settings, register, d.diffListener(want, group, ready)), deregister
}

// inSafeOrder never lets the proxy protocol header meet a health check that is for a group without it.
func (d *differ) inSafeOrder(
	group targets.TargetGroup, want spec.Listener, healthCheck, attributes plan.Plan,
) plan.Plan {
	hasHeader := d.have.GroupAttributes[group.Name][spec.ProxyProtocolKey] == "true"
	switch getsHeader := want.TargetGroupAttributes[spec.ProxyProtocolKey] == "true"; {
	case hasHeader && !getsHeader:
		return slices.Concat(attributes, healthCheck.Requiring(attributes))
	case getsHeader && !hasHeader:
		attributes.Requiring(healthCheck)
	}
	return slices.Concat(healthCheck, attributes)
}

// wouldServeNobody reports whether a listener would move to a target group that ELB has refused every node for.
func (d *differ) wouldServeNobody(want spec.Listener, group targets.TargetGroup, register plan.Plan) bool {
	moves := d.have.Listeners[want.Port].ARN != "" && !group.InUse
	return moves && len(register)+len(group.Members.Registered) == 0 && d.Targets.Len() > 0
}

func (d *differ) create() plan.Plan {
	input := elbv2.CreateLoadBalancerInput{
		Name:           new(d.ID.AWSName()),
		Type:           elbv2types.LoadBalancerTypeEnumNetwork,
		Scheme:         elbv2types.LoadBalancerSchemeEnum(d.Scheme()),
		SubnetMappings: d.mappings(d.Subnets.IDs()),
		IpAddressType:  elbv2types.IpAddressType(d.AddressType),
		SecurityGroups: d.GroupRefs,
		Tags:           d.ownerTags(spec.LBCLoadBalancer, d.ID.NameTags()),
	}
	if needsSourceNAT(d.Spec) {
		input.EnablePrefixForIpv6SourceNat = natOn
	}
	changes := slices.Concat(
		plan.Added("scheme", d.Scheme()),
		plan.Added("address type", cmp.Or(d.AddressType, spec.IPv4)),
		plan.Added("subnet", d.Subnets.IDs()...),
		plan.Added("address", slices.Concat(d.ElasticIPs, d.PrivateAddresses)...),
		plan.Added("security group", d.GroupRefs...),
	)
	return plan.Plan{{
		Action: plan.Create, Resource: "network " + d.ID.String(), Changes: changes, Operation: plan.Send(input),
	}}
}

// ownerTags takes the AWS Load Balancer Controller's word for the resource.
func (d *differ) ownerTags(resource string, more ...awsapi.Tags) []elbv2types.Tag {
	return PairsOf[elbv2types.Tag](d.TagsWith(append(more, d.OwnerTags(), d.ClassTags(resource))...))
}

func (d *differ) attachGroups() plan.Plan {
	var changes plan.Changes
	if d.Current.Exists {
		plan.CompareSets(&changes, "security groups", d.Current.GroupIDs, d.GroupRefs)
	}
	// The call takes an omitted PrivateLink setting for "on", so it always gets one.
	have := cmp.Or(aws.ToString(d.have.Description.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic), "on")
	want := cmp.Or(record.Resolve(d.Update, record.PrivateLink, d.SecurityGroups.PrivateLink, "on"), have)
	if len(d.GroupRefs) > 0 {
		plan.Compare(&changes, "rules on PrivateLink traffic", have, want)
	}
	input := elbv2.SetSecurityGroupsInput{LoadBalancerArn: d.arn, SecurityGroups: d.GroupRefs}
	input.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic =
		elbv2types.EnforceSecurityGroupInboundRulesOnPrivateLinkTrafficEnum(want)
	detaches := !sets.New(d.GroupRefs...).HasAll(d.Current.GroupIDs...)
	return plan.IfChanged(d.ID.String(), changes, input).Interrupting(detaches)
}

func (d *differ) diffTags(kept targets.TargetGroups) plan.Plan {
	if d.EnforcesTags && d.Update.Inherited && d.have.Tags == nil {
		d.unread++
	}
	var steps plan.Plan
	for _, resource := range d.have.Taggable(d.ID, kept) {
		steps = append(steps, d.TagEdit.Steps(resource)...)
	}
	return steps
}
