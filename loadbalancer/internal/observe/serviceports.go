package observe

import (
	"context"
	"maps"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// readServicePorts says which Service port each target group serves, where its own port does not tell its targets'.
// Its name mostly does, and else its listener.
func (o *Observer) readServicePorts(ctx context.Context, request Request, found described) error {
	id, groups, ports := request.Memory.id, found.TargetGroups, request.Asked.ServicePorts
	needsPort := func(group targets.Group) bool { return (group.Pods || id.Classed) && group.ServicePort == 0 }
	for i, group := range groups {
		if needsPort(group) {
			groups[i].ServicePort = id.ServicePortOf(group, maps.Keys(ports))
		}
	}
	if slices.ContainsFunc(groups.InUse(), needsPort) {
		listeners, err := o.listListeners(ctx, found.ARN)
		if err != nil {
			return err
		}
		for port, listener := range nlb.DescribeListeners(listeners, groups) {
			if i := slices.IndexFunc(groups,
				func(g targets.Group) bool { return g.Name == listener.Group.Name }); i >= 0 {
				groups[i].ServicePort = port
			}
		}
	}
	for i, group := range groups {
		// The AWS Load Balancer Controller keeps a group when the node port changes, and only moves its targets.
		if nodePort := ports[group.ServicePort].NodePort; id.Classed && !group.Pods && nodePort != 0 {
			groups[i].Port = nodePort
		}
	}
	return nil
}
