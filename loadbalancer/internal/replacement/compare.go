package replacement

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Compare says how a load balancer fits its Service. While it is not known what is dormant, only what holds
// either way counts.
func Compare(observed balancer.Observed, asked *spec.Spec, hints record.Hints) LoadBalancer {
	candidates := observed.EffectiveSpecs(asked, hints)
	wanted := candidates[0]
	mismatches, ifAllAwake := observed.Mismatches(wanted), observed.Mismatches(candidates[len(candidates)-1])
	isUncertain := func(mismatch string) bool { return !slices.Contains(ifAllAwake, mismatch) }
	return LoadBalancer{
		Name: observed.Name, Hostname: observed.Hostname, Exists: observed.Exists, Internal: observed.Internal,
		Fits:            observed.Exists && len(mismatches)+len(ifAllAwake) == 0,
		Mismatches:      slices.DeleteFunc(mismatches, isUncertain),
		IsIrreplaceable: observed.CheckReplacement(wanted) != nil,
		IsTooOpen:       wanted.Internal && !observed.Internal,
	}
}
