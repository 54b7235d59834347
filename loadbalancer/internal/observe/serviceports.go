package observe

import (
	"context"
	"maps"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// readServicePorts says which Service port each target group serves, where its own port does not tell its targets'.
// Its name mostly does, and else its listener.
func (r Reader) readServicePorts(ctx context.Context, found described) error {
	id, groups, ports := r.Memory.id, found.TargetGroups, r.Asked.ServicePorts
	needsPort := func(group targets.TargetGroup) bool {
		return (group.TargetType == traffic.IP || id.Class.MovesTargets) && group.ServicePort == 0
	}
	for i, group := range groups {
		if needsPort(group) {
			groups[i].ServicePort = id.ServicePortOf(group, maps.Keys(ports))
		}
	}
	if slices.ContainsFunc(groups.InUse(), needsPort) {
		listeners, err := r.Network.listListeners(ctx, found.ARN)
		if err != nil {
			return err
		}
		for port, listener := range nlb.DescribeListeners(listeners, groups) {
			for i, group := range groups {
				if group.Name == listener.Group.Name || group.Name == listener.Standby.Name {
					groups[i].ServicePort = port
				}
			}
		}
	}
	for i, group := range groups {
		// The AWS Load Balancer Controller keeps a group when the node port changes, and only moves its targets.
		nodePort := ports[group.ServicePort].NodePort
		if id.Class.MovesTargets && group.TargetType == traffic.Instance && nodePort != 0 && group.OtherService == "" {
			groups[i].Port = nodePort
		}
	}
	return nil
}
