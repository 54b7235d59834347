package decide

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// checkWeights returns why the Service may not forward to a target group that it names, or nil.
func (g *Goal) checkWeights() error {
	if len(g.Wanted.WeightedBackends()) > 0 && g.TagsHidden {
		return errors.New("the target groups of a weighted listener are told apart by their tags, and IAM does not " +
			"allow elasticloadbalancing:DescribeTags")
	}
	for _, listener := range g.Wanted.Listeners {
		for _, backend := range ptr.Deref(listener.Weights, spec.Weights{}).Others {
			if backend.TargetGroupARN == "" {
				continue
			}
			if err := g.checkNamedGroup(listener, backend.TargetGroupARN); err != nil {
				return fmt.Errorf("the weights of port %d cannot be applied: %w", listener.Port, err)
			}
		}
	}
	return nil
}

func (g *Goal) checkNamedGroup(listener spec.Listener, arn string) error {
	group, _ := g.Observed.NamedGroups.Named(nlb.GroupName(arn))
	if group.ARN != arn {
		return errors.New("there is no target group " + arn)
	}
	err := ownership.CheckBindable(g.ID.Cluster, g.Config.Bindings, g.ID.Service.Namespace, group.Name, group.Tags)
	switch {
	case err != nil:
		return err
	case group.InOtherVPC:
		return fmt.Errorf("%s is not in %s", group, g.ID.Cluster.VPCID)
	case group.Protocol != listener.Backend || group.IPv6 != listener.IPv6:
		return fmt.Errorf("%s differs in its protocol or IP family from the Service's own, which is %s", group,
			listener.Backend)
	}
	return nil
}

// noteWeights keeps them on record until the last target group of another Service has gone.
func (g *Goal) noteWeights() {
	hasSome := slices.ContainsFunc(g.Wanted.Listeners, func(l spec.Listener) bool { return l.Weights != nil })
	hasLeftovers := len(g.Observed.TargetGroups.OtherServices()) > 0 && g.Hints.Settings.Has(record.Weights)
	if hasSome || hasLeftovers {
		g.Update.Next.Settings.Add(record.Weights)
	}
}

// otherBindings returns one for each target type of each other Service that has target groups.
func (in *Input) otherBindings() (all []*binding.Binding) {
	groups := in.Observed.TargetGroups
	for _, name := range groups.OtherServices() {
		for _, targetType := range groups.For(name).TargetTypes() {
			all = append(all, in.otherBinding(name, targetType))
		}
	}
	return all
}

// otherBinding leaves the targets as they are while the other Service lacks a port that they are for.
func (in *Input) otherBinding(name string, targetType traffic.TargetType) *binding.Binding {
	other, service := *in, in.OtherServices[name]
	if service != nil {
		other.Wanted = in.Wanted.For(service)
	}
	b := other.bindingFor(binding.Key{LoadBalancer: in.ID.Name, TargetType: targetType, OtherService: name})
	b.Service.Name, b.Planned = name, nil
	lacksPort := func(group targets.TargetGroup) bool { return other.Wanted.ServicePorts[group.ServicePort].Port == 0 }
	if b.Groups = slices.DeleteFunc(b.Groups, lacksPort); service == nil {
		b.Backend, b.Access, b.Gates = targets.None{}, min(b.Access, binding.ReadOnly), targets.NoGates
	}
	return b
}

// otherBackends returns the ports that the other Services are to get traffic on, as far as those Services tell.
func (g *Goal) otherBackends() []spec.Listener {
	return slices.DeleteFunc(g.Wanted.OtherListeners(), func(l spec.Listener) bool {
		return l.TargetType == traffic.IP
	})
}
