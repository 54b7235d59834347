package nlb

import (
	"maps"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// KnownAttributes returns the keys that AWS is known to take for an NLB, its listeners and its target groups.
func KnownAttributes() (loadBalancer, listener, targetGroup []string) {
	return slices.Sorted(maps.Keys(loadBalancerDefaults(false))),
		slices.Sorted(maps.Keys(listenerDefaults(traffic.TCP))),
		slices.Sorted(maps.Keys(targetGroupDefaults(targets.TargetGroup{})))
}
