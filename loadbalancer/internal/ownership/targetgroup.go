package ownership

import (
	"encoding/hex"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// oldTargetGroupPrefix starts the target group names of the incumbent's earliest releases.
const oldTargetGroupPrefix = "k8s-tg-"

// recipes returns the usual one, and one for when a later Service of the same name has that name taken.
func (lb LoadBalancer) recipes(group targets.TargetGroup) []spec.NameRecipe {
	return lb.recipesWith(group, string(group.Health.Protocol)+strconv.Itoa(int(group.Health.Interval)))
}

func (lb LoadBalancer) recipesWith(group targets.TargetGroup, health string) []spec.NameRecipe {
	targetType := string(group.TargetType)
	if group.IPv6 {
		targetType += "ipv6"
	}
	usual := lb.Class.Names.TargetGroup(lb.Identity, group.Port, group.Protocol, targetType, health)
	usual.After += lb.Salt() + group.OtherService
	unique := usual
	unique.After += lb.Name
	return []spec.NameRecipe{usual, unique}
}

// everyRecipe is for a group whose health check may have been edited. Some of the incumbent's releases left it out.
func (lb LoadBalancer) everyRecipe(group targets.TargetGroup) []spec.NameRecipe {
	all := lb.recipesWith(group, "")
	for _, group.Health.Protocol = range []traffic.Protocol{traffic.TCP, traffic.HTTP, traffic.HTTPS} {
		for group.Health.Interval = range int32(spec.MaxHealthInterval + 1) {
			all = append(all, lb.recipes(group)...)
		}
	}
	return all
}

func digestOf(recipe spec.NameRecipe, buffer []byte, servicePort int32) spec.Digest {
	buffer = append(buffer[:0], recipe.Before...)
	buffer = strconv.AppendInt(buffer, int64(servicePort), 10)
	return recipe.Sum(append(buffer, recipe.After...))
}

// TargetGroupNames returns the name of a new target group with these settings, and one for when that is taken.
func (lb LoadBalancer) TargetGroupNames(group targets.TargetGroup, servicePort int32) []string {
	var names []string
	for _, recipe := range lb.recipes(group) {
		digest := digestOf(recipe, nil, servicePort)
		names = append(names, lb.NamePrefix()+hex.EncodeToString(digest[:]))
	}
	return names
}

// MayHaveNamed reports whether a target group's name starts as this load balancer's would.
func (lb LoadBalancer) MayHaveNamed(name string) bool {
	return strings.HasPrefix(name, lb.NamePrefix()) || strings.HasPrefix(name, oldTargetGroupPrefix)
}

// MayHaveNamedForOther is MayHaveNamed for a target group of any Service in the namespace, which the
// AWS Load Balancer Controller names after that Service.
func (lb LoadBalancer) MayHaveNamedForOther(name string) bool {
	anyService := spec.Identity{Service: types.NamespacedName{Namespace: lb.Service.Namespace}}
	return lb.MayHaveNamed(name) || strings.HasPrefix(name, strings.TrimSuffix(anyService.NamePrefix(), "-"))
}

// OwnsGroup reports whether what AWS says of a target group shows it to be this load balancer's.
// The Service and the hints only say which ports to try in the name.
func (lb LoadBalancer) OwnsGroup(group targets.TargetGroup, wanted *spec.Spec, hints record.Hints) bool {
	switch {
	case group.InUse || group.WasInUse:
		return true
	case group.Tags[awsapi.ServiceNameTag] != "" || group.Tags[spec.LBCStackTag] != "":
		return lb.isTaggedForService(group.Tags) || (lb.Class.InheritsFromLBC && lb.isTaggedByLBC(group.Tags))
	}
	ports := hints.EditedGroups[group.Name].Union(slices.Collect(maps.Keys(wanted.ServicePorts)))
	return lb.servicePortBy(lb.everyRecipe(group), group, slices.Values(ports)) != 0 || lb.HasNamed(group)
}

// HasNamed reports whether the group's name proves that this cluster made it for
// this Service. All that went into the name can be read off the group but the
// Service port, and trying every port takes milliseconds; reading tags would take
// a permission that the incumbent's IAM policy lacks.
func (lb LoadBalancer) HasNamed(group targets.TargetGroup) bool {
	return lb.ServicePortOf(group, everyPort) != 0
}

func everyPort(yield func(int32) bool) {
	for port := int32(1); port <= math.MaxUint16; port++ {
		if !yield(port) {
			return
		}
	}
}

// ServicePortOf returns the one of these ports that the group is named for, or 0.
func (lb LoadBalancer) ServicePortOf(group targets.TargetGroup, ports iter.Seq[int32]) int32 {
	return lb.servicePortBy(lb.recipes(group), group, ports)
}

func (lb LoadBalancer) servicePortBy(
	recipes []spec.NameRecipe, group targets.TargetGroup, ports iter.Seq[int32],
) int32 {
	suffix, hasPrefix := strings.CutPrefix(group.Name, lb.NamePrefix())
	want, err := hex.DecodeString(suffix)
	if !hasPrefix || err != nil || len(want) != len(spec.Digest{}) {
		return 0
	}
	buffer := make([]byte, 0, 512)
	for port := range ports {
		for _, recipe := range recipes {
			if digestOf(recipe, buffer, port) == spec.Digest(want) {
				return port
			}
		}
	}
	return 0
}
