package clb

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

// Policy names, as the incumbent stored them.
const (
	proxyProtocolPolicy = "k8s-proxyprotocol-enabled"
	tlsPolicyPrefix     = "k8s-SSLNegotiationPolicy-"
)

func (d differ) diffProxyProtocol() (enable, disable plan.Plan) {
	have, wanted := map[int32][]string{}, map[int32]bool{}
	for _, backend := range d.have.Description.BackendServerDescriptions {
		port := aws.ToInt32(backend.InstancePort)
		have[port], wanted[port] = backend.PolicyNames, false
	}
	for _, listener := range d.Listeners {
		wanted[listener.BackendPort] = d.Classic.ProxyProtocol
	}
	var policy plan.Plan
	if d.Classic.ProxyProtocol {
		policy = d.ensurePolicy(proxyProtocolPolicy, "ProxyProtocolPolicyType", "ProxyProtocol", "true")
	}
	for _, port := range slices.Sorted(maps.Keys(wanted)) {
		if steps := d.switchProxyProtocol(port, have[port], wanted[port]); wanted[port] {
			enable = append(enable, steps...)
		} else {
			disable = append(disable, steps...)
		}
	}
	return append(policy, enable.Requiring(policy)...), disable
}

func (d differ) switchProxyProtocol(nodePort int32, have []string, on bool) plan.Plan {
	var changes plan.Changes
	plan.Compare(&changes, "proxy protocol", slices.Contains(have, proxyProtocolPolicy), on)
	// The call replaces the whole list, and must carry one even if it is empty.
	policies := slices.DeleteFunc(append([]string{}, have...), func(name string) bool {
		return name == proxyProtocolPolicy
	})
	if on {
		policies = append(policies, proxyProtocolPolicy)
	}
	input := elb.SetLoadBalancerPoliciesForBackendServerInput{
		LoadBalancerName: d.name, InstancePort: &nodePort, PolicyNames: policies,
	}
	return plan.IfChanged(fmt.Sprintf("node port %d", nodePort), changes, input).Interrupting(d.Current.Exists)
}

// diffTLSPolicy takes the steps that make or change each port's listener.
func (d differ) diffTLSPolicy(listenerSteps map[int32]plan.Plan) plan.Plan {
	reference := d.ResolveTLSPolicy()
	if reference == "" {
		return nil
	}
	policy := tlsPolicyPrefix + reference
	var steps plan.Plan
	for _, want := range d.Listeners {
		have := d.listeners[want.Port]
		if have.needsReplacing(listenerOf(want)) {
			have.Policies = nil
		}
		if !want.Protocol.IsSecure() || slices.Contains(have.Policies, policy) {
			continue
		}
		// The call replaces the whole list, which may hold someone's stickiness policy.
		policies := append(d.stickinessPolicies(have), policy)
		var changes plan.Changes
		plan.CompareSets(&changes, "policies", have.Policies, policies)
		input := elb.SetLoadBalancerPoliciesOfListenerInput{
			LoadBalancerName: d.name, LoadBalancerPort: want.Port, PolicyNames: policies,
		}
		set := plan.IfChanged(balancer.ListenerName(want.Port), changes, input)
		steps = append(steps, set.Requiring(listenerSteps[want.Port])...)
	}
	if len(steps) == 0 {
		return nil
	}
	create := d.ensurePolicy(policy, "SSLNegotiationPolicyType", "Reference-Security-Policy", reference)
	return append(create, steps.Requiring(create)...)
}

func (d differ) policies() elbtypes.Policies {
	return ptr.Deref(d.have.Description.Policies, elbtypes.Policies{})
}

func (d differ) stickinessPolicies(listener Listener) []string {
	sticky := sets.New[string]()
	for _, policy := range d.policies().LBCookieStickinessPolicies {
		sticky.Insert(aws.ToString(policy.PolicyName))
	}
	for _, policy := range d.policies().AppCookieStickinessPolicies {
		sticky.Insert(aws.ToString(policy.PolicyName))
	}
	return sets.List(sticky.Intersection(sets.New(listener.Policies...)))
}

// ensurePolicy needs to know only the name, since a policy cannot be edited.
func (d differ) ensurePolicy(name, policyType, attribute, value string) plan.Plan {
	if slices.Contains(d.policies().OtherPolicies, name) {
		return nil
	}
	return plan.Plan{{
		Action:   plan.Create,
		Resource: "policy " + name,
		Operation: plan.Send(elb.CreateLoadBalancerPolicyInput{
			LoadBalancerName: d.name, PolicyName: &name, PolicyTypeName: &policyType,
			PolicyAttributes: []elbtypes.PolicyAttribute{{AttributeName: &attribute, AttributeValue: &value}},
		}),
	}}
}
