package ownership

import (
	"bytes"
	"crypto/sha1" // The stored names were made with it; it guards nothing.
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// oldTargetGroupPrefix starts the target group names of the incumbent's earliest releases.
const oldTargetGroupPrefix = "k8s-tg-"

const digestBytes = 5

// nameRecipe is the input of a target group name's digest, on either side of the Service port.
type nameRecipe struct{ before, after string }

func (lb LoadBalancer) recipe(group targets.Group) nameRecipe {
	targetType := "instance"
	if group.IPv6 {
		targetType += "ipv6"
	}
	health := string(group.Health.Protocol) + strconv.Itoa(int(group.Health.Interval))
	return nameRecipe{
		before: lb.Cluster.ID + lb.Service.Namespace + lb.Service.Name,
		after:  strconv.Itoa(int(group.Port)) + string(group.Protocol) + targetType + health,
	}
}

func (r nameRecipe) digest(buffer []byte, servicePort int32) [sha1.Size]byte {
	buffer = append(buffer[:0], r.before...)
	buffer = strconv.AppendInt(buffer, int64(servicePort), 10)
	return sha1.Sum(append(buffer, r.after...))
}

// TargetGroupName returns the name of a new target group with these settings.
func (lb LoadBalancer) TargetGroupName(group targets.Group, servicePort int32) string {
	digest := lb.recipe(group).digest(nil, servicePort)
	return lb.NamePrefix() + hex.EncodeToString(digest[:digestBytes])
}

// MayHaveNamed reports whether a target group's name starts as this load balancer's would.
func (lb LoadBalancer) MayHaveNamed(name string) bool {
	return strings.HasPrefix(name, lb.NamePrefix()) || strings.HasPrefix(name, oldTargetGroupPrefix)
}

// HasNamed reports whether the group's name proves that this cluster made it for
// this Service. All that went into the name can be read off the group but the
// Service port, and trying every port takes milliseconds; reading tags would take
// a permission that the incumbent's IAM policy lacks.
func (lb LoadBalancer) HasNamed(group targets.Group) bool {
	suffix, hasPrefix := strings.CutPrefix(group.Name, lb.NamePrefix())
	want, err := hex.DecodeString(suffix)
	if !hasPrefix || err != nil || len(want) != digestBytes {
		return false
	}
	recipe, buffer := lb.recipe(group), make([]byte, 0, 512)
	for port := int32(1); port <= math.MaxUint16; port++ {
		if digest := recipe.digest(buffer, port); bytes.HasPrefix(digest[:], want) {
			return true
		}
	}
	return false
}
