package clb

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// differ works out the steps for one load balancer.
type differ struct {
	*balancer.Goal
	have      Settings
	listeners map[int32]Listener
	name      *string
	ingress   plan.Plan
}

// Diff implements balancer.Settings.
func (s Settings) Diff(goal *balancer.Goal, ingress balancer.IngressSteps) (balancer.Steps, error) {
	name := goal.ID.AWSName()
	d := differ{Goal: goal, have: s, listeners: s.listeners(), name: &name, ingress: ingress.Steps()}
	healthCheck := d.diffHealthCheck()
	group, _ := goal.Current.TargetGroups.Named(name)
	group.IsClassic, group.TargetType, group.Name = true, traffic.Instance, name
	register, deregister := goal.Targets.Steps(group, ingress.NodeRules)
	if !goal.Current.Exists {
		create := d.create().Requiring(d.ingress)
		enableProxy, _ := d.diffProxyProtocol()
		settings := slices.Concat(enableProxy, d.diffTLSPolicy(nil), healthCheck, d.diffAttributes(false), register)
		return balancer.Steps{Plan: append(create, settings.Requiring(create)...)}, nil
	}

	attach := d.attachGroups().Requiring(d.ingress)
	makeWay, stale := d.removeListeners()
	byPort, listeners := d.diffListeners(makeWay)
	enableProxy, disableProxy := d.diffProxyProtocol()
	tlsPolicy := d.diffTLSPolicy(byPort)
	stale.Requiring(attach, listeners, enableProxy, tlsPolicy)
	enableProxy.Requiring(listeners)
	disableProxy.Requiring(listeners)
	return balancer.Steps{
		Plan: slices.Concat(d.moveSubnets(), attach, makeWay, listeners, enableProxy, disableProxy, tlsPolicy,
			healthCheck, d.diffAttributes(len(deregister) > 0), register, deregister, stale, d.diffTags()),
		Path: securitygroup.Path{Groups: attach, Listeners: slices.Concat(makeWay, listeners, stale)},
	}, nil
}

// Create is the operation that makes a load balancer.
type Create struct {
	Input elb.CreateLoadBalancerInput
	// Result lacks what only AWS can tell: the hostname, and the IDs of new security groups.
	Result balancer.LoadBalancer
}

func (d differ) create() plan.Plan {
	input := elb.CreateLoadBalancerInput{
		LoadBalancerName: d.name, Subnets: d.Subnets.IDs(), SecurityGroups: d.GroupRefs,
		Tags: TagList(d.TagsWith(d.OwnerTags())),
	}
	if d.Internal {
		input.Scheme = new(d.Scheme())
	}
	changes := slices.Concat(
		plan.Added("scheme", d.Scheme()),
		plan.Added("subnet", input.Subnets...),
		plan.Added("security group", d.GroupRefs...),
	)
	for _, wanted := range d.Listeners {
		input.Listeners = append(input.Listeners, listenerOf(wanted).Input())
		changes = append(changes, plan.Added(balancer.ListenerName(wanted.Port), listenerOf(wanted))...)
	}
	result := Describe(Description{
		LoadBalancerName: d.name, Scheme: input.Scheme, Subnets: input.Subnets, HealthCheck: d.wantedHealthCheck(),
	})
	return plan.Plan{{
		Action: plan.Create, Resource: "Classic " + d.ID.String(), Changes: changes,
		Operation: plan.Send(Create{input, result}),
	}}
}

func (d differ) moveSubnets() plan.Plan {
	return d.MoveSteps(func(change subnets.Change) plan.Operation {
		if len(change.Removed) > 0 {
			return plan.Send(elb.DetachLoadBalancerFromSubnetsInput{
				LoadBalancerName: d.name, Subnets: change.Removed.IDs(),
			})
		}
		return plan.Send(elb.AttachLoadBalancerToSubnetsInput{LoadBalancerName: d.name, Subnets: change.Added.IDs()})
	})
}

func (d differ) attachGroups() plan.Plan {
	var changes plan.Changes
	plan.CompareSets(&changes, "security groups", d.Current.GroupIDs, d.GroupRefs)
	input := elb.ApplySecurityGroupsToLoadBalancerInput{LoadBalancerName: d.name, SecurityGroups: d.GroupRefs}
	return plan.IfChanged(d.ID.String(), changes, input)
}

func (d differ) diffTags() plan.Plan {
	edit := d.TagEdit
	// The incumbent puts these back on every sync, so both profiles do.
	edit.Enforce = true
	return edit.Steps(tags.Resource{Kind: spec.Classic, ID: *d.name, Name: d.ID.String(), Have: d.have.Tags})
}

// TagList returns tags in this API's form.
func TagList(all awsapi.Tags) []elbtypes.Tag {
	var list []elbtypes.Tag
	for _, tag := range all.EC2() {
		list = append(list, elbtypes.Tag{Key: tag.Key, Value: tag.Value})
	}
	return list
}

// Delete returns the step that deletes a load balancer.
func Delete(name string) plan.Plan {
	return plan.Plan{{
		Action: plan.Delete, Resource: "Classic load balancer " + name, Interrupts: true,
		Operation: plan.Send(elb.DeleteLoadBalancerInput{LoadBalancerName: &name}),
	}}
}

// Empty returns the step that takes every instance out of a load balancer that is to be retained.
func Empty(lb balancer.LoadBalancer) plan.Plan {
	var ids []string
	input := elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: &lb.Name}
	for _, group := range lb.TargetGroups {
		for target := range group.Members.Registered {
			ids = append(ids, target.ID)
			input.Instances = append(input.Instances, elbtypes.Instance{InstanceId: &target.ID})
		}
	}
	slices.Sort(ids)
	return plan.IfChanged("load balancer "+lb.Name, plan.Removed(targets.InstanceField, ids...),
		input).Interrupting(true)
}

// TagsFrom is the reverse of TagList.
func TagsFrom(list []elbtypes.Tag) awsapi.Tags {
	all := awsapi.Tags{}
	for _, tag := range list {
		all[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return all
}
