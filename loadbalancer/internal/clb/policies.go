package clb

import (
	"context"
	"fmt"
	"maps"
	"slices"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

// Policy names, as the incumbent stored them.
const (
	proxyProtocolPolicy = "k8s-proxyprotocol-enabled"
	tlsPolicyPrefix     = "k8s-SSLNegotiationPolicy-"
)

func (b *Balancer) diffProxyProtocol(goal *balancer.Goal) plan.Plan {
	wanted := map[int32]bool{}
	for port := range b.backendPolicies {
		wanted[port] = false
	}
	for _, listener := range goal.Listeners {
		wanted[listener.NodePort] = goal.Classic.ProxyProtocol
	}
	var steps plan.Plan
	if goal.Classic.ProxyProtocol {
		steps = b.ensurePolicy(proxyProtocolPolicy, "ProxyProtocolPolicyType", "ProxyProtocol", "true")
	}
	for _, port := range slices.Sorted(maps.Keys(wanted)) {
		var changes plan.Changes
		plan.Compare(&changes, "proxy protocol", slices.Contains(b.backendPolicies[port], proxyProtocolPolicy), wanted[port])
		// The call replaces the whole list, and must carry one even if it is empty.
		policies := slices.DeleteFunc(append([]string{}, b.backendPolicies[port]...), func(name string) bool { return name == proxyProtocolPolicy })
		if wanted[port] {
			policies = append(policies, proxyProtocolPolicy)
		}
		steps = append(steps, plan.IfChanged(fmt.Sprintf("node port %d", port), changes, func(ctx context.Context, w awsapi.Writers) error {
			_, err := w.ELB.SetLoadBalancerPoliciesForBackendServer(ctx,
				&elb.SetLoadBalancerPoliciesForBackendServerInput{LoadBalancerName: &b.id.Name, InstancePort: &port, PolicyNames: policies})
			return err
		}).Interrupting(b.facts.Exists)...)
	}
	return steps
}

func (b *Balancer) diffTLSPolicy(goal *balancer.Goal) plan.Plan {
	reference := goal.ResolveTLSPolicy()
	if reference == "" {
		return nil
	}
	policy := tlsPolicyPrefix + reference
	var steps plan.Plan
	for _, want := range goal.Listeners {
		have := b.listeners[want.Port]
		if have.needsReplacing(listenerOf(want)) {
			have.policies = nil
		}
		if !want.Protocol.IsSecure() || slices.Contains(have.policies, policy) {
			continue
		}
		// The call replaces the whole list, which may hold someone's stickiness policy.
		policies := append(slices.DeleteFunc(slices.Clone(have.policies), func(name string) bool { return !slices.Contains(b.stickinessPolicies, name) }), policy)
		var changes plan.Changes
		plan.CompareSets(&changes, "policies", have.policies, policies)
		steps = append(steps, plan.IfChanged(listenerName(want.Port), changes, func(ctx context.Context, w awsapi.Writers) error {
			return b.setListenerPolicies(ctx, w, want.Port, policies)
		})...)
	}
	if len(steps) == 0 {
		return nil
	}
	return append(b.ensurePolicy(policy, "SSLNegotiationPolicyType", "Reference-Security-Policy", reference), steps...)
}

func (b *Balancer) setListenerPolicies(ctx context.Context, w awsapi.Writers, port int32, policies []string) error {
	_, err := w.ELB.SetLoadBalancerPoliciesOfListener(ctx, &elb.SetLoadBalancerPoliciesOfListenerInput{LoadBalancerName: &b.id.Name, LoadBalancerPort: port, PolicyNames: policies})
	return err
}

// ensurePolicy needs to know only the name, since a policy cannot be edited.
func (b *Balancer) ensurePolicy(name, policyType, attribute, value string) plan.Plan {
	if slices.Contains(b.policies, name) {
		return nil
	}
	return plan.Plan{{Action: plan.Create, Resource: "policy " + name, Run: func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELB.CreateLoadBalancerPolicy(ctx, &elb.CreateLoadBalancerPolicyInput{
			LoadBalancerName: &b.id.Name, PolicyName: &name, PolicyTypeName: &policyType,
			PolicyAttributes: []types.PolicyAttribute{{AttributeName: &attribute, AttributeValue: &value}},
		})
		return awsapi.Ignore(awsapi.IsDuplicate, err)
	}}}
}
