package nlb

import (
	"bytes"
	"crypto/sha1" // The stored names were made with it; it guards nothing.
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// oldNamePrefix starts the target group names of the incumbent's earliest releases.
const oldNamePrefix = "k8s-tg-"

const digestBytes = 5

// nameRecipe is the input of a target group name's digest, on either side of the Service port.
type nameRecipe struct{ before, after string }

func (g *targetGroup) recipe(id spec.Identity) nameRecipe {
	targetType := "instance"
	if g.ipv6 {
		targetType += "ipv6"
	}
	return nameRecipe{
		before: id.Cluster.ID + id.Service.Namespace + id.Service.Name,
		after:  strconv.Itoa(int(g.port)) + string(g.protocol) + targetType + string(g.health.Protocol) + strconv.Itoa(int(g.health.Interval)),
	}
}

func (r nameRecipe) digest(buffer []byte, servicePort int32) [sha1.Size]byte {
	return sha1.Sum(append(strconv.AppendInt(append(buffer[:0], r.before...), int64(servicePort), 10), r.after...)) // As above.
}

// nameFor returns the name of a new target group with these settings.
func (g *targetGroup) nameFor(id spec.Identity, servicePort int32) string {
	digest := g.recipe(id).digest(nil, servicePort)
	return id.NamePrefix() + hex.EncodeToString(digest[:digestBytes])
}

// isNamedFor reports whether the group's name proves that this cluster made it for
// this Service. All that went into the name can be read off the group but the
// Service port, and trying every port takes milliseconds; reading tags would take
// a permission that the incumbent's IAM policy lacks.
func (g *targetGroup) isNamedFor(id spec.Identity) bool {
	suffix, hasPrefix := strings.CutPrefix(g.name, id.NamePrefix())
	want, err := hex.DecodeString(suffix)
	if !hasPrefix || err != nil || len(want) != digestBytes {
		return false
	}
	recipe, buffer := g.recipe(id), make([]byte, 0, 512)
	for port := int32(1); port <= math.MaxUint16; port++ {
		if digest := recipe.digest(buffer, port); bytes.HasPrefix(digest[:], want) {
			return true
		}
	}
	return false
}
