package clb

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

// Repoint implements balancer.Settings. It needs no security group rule: nodes admit all of a Classic's traffic.
func (s Settings) Repoint(goal *balancer.Goal, _ plan.Plan) balancer.Steps {
	d := differ{Goal: goal, have: s, listeners: s.listeners(), name: new(goal.ID.AWSName())}
	var steps plan.Plan
	for _, want := range goal.Listeners {
		switch have, exists := d.listeners[want.Port]; {
		case exists && have.BackendPort != want.BackendPort:
			goal.Update.Next.MovedListeners.Add(want.Port)
			steps = append(steps, d.moveListener(have, want.BackendPort)...)
		case !exists && goal.Update.Old.MovedListeners.Has(want.Port):
			// The move was cut off between its two calls.
			steps = append(steps, d.diffListener(listenerOf(want), nil)...)
		}
	}
	return balancer.Steps{Plan: append(steps, d.repointHealthCheck()...)}
}

// moveListener changes only the node port. Policies such as the proxy protocol's belong to that, and so come first.
func (d differ) moveListener(have Listener, nodePort int32) plan.Plan {
	policies := map[int32][]string{}
	for _, backend := range d.have.Description.BackendServerDescriptions {
		policies[aws.ToInt32(backend.InstancePort)] = backend.PolicyNames
	}
	usesProxy := slices.Contains(policies[have.BackendPort], proxyProtocolPolicy)
	proxy := d.switchProxyProtocol(nodePort, policies[nodePort], usesProxy)

	moved := have
	moved.BackendPort = nodePort
	return append(proxy, d.diffListener(moved, proxy)...)
}

func (d differ) repointHealthCheck() plan.Plan {
	_, portAndPath, _ := strings.Cut(d.have.checkedTarget(), ":")
	number, _, _ := strings.Cut(portAndPath, "/")
	port, _ := strconv.ParseUint(number, 10, 16) // No Service has the port 0.
	if len(d.Listeners) == 0 || d.KeepsHealthCheckOn(int32(port)) {
		return nil
	}
	check := d.have.healthCheck()
	check.Target = new(healthTarget(d.Listeners[0]))
	var changes plan.Changes
	plan.Compare(&changes, "target", d.have.checkedTarget(), *check.Target)
	return plan.IfChanged("health check", changes,
		elb.ConfigureHealthCheckInput{LoadBalancerName: d.name, HealthCheck: &check})
}
