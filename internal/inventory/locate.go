package inventory

import (
	"context"
	"maps"
	"slices"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// location is EC2's answer about one private address.
type location struct {
	ids     []string
	err     error
	expires time.Time
}

// Locate returns the IDs of the cluster's live instances whose primary private
// address is the given one. Peers are other addresses to ask about in the same call.
func (inv *Inventory) Locate(ctx context.Context, address string, peers func() []string) ([]string, error) {
	err := inv.byAddress.do(ctx, func() []string {
		if inv.isLocated(address) {
			return nil
		}
		return append(slices.DeleteFunc(peers(), inv.isLocated), address)
	})
	if err != nil {
		return nil, err
	}
	found := inv.location(address)
	return found.ids, found.err
}

// Located returns the one instance last found at the address, or "", without calling AWS.
func (inv *Inventory) Located(address string) string {
	if ids := inv.location(address).ids; len(ids) == 1 {
		return ids[0]
	}
	return ""
}

func (inv *Inventory) location(address string) location {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return inv.locations[address]
}

func (inv *Inventory) isLocated(address string) bool {
	return inv.clock.Now().Before(inv.location(address).expires)
}

func (inv *Inventory) readAddresses(ctx context.Context, addresses []string) {
	inv.describe(ctx, "private-ip-address", addresses, func(got answer, now time.Time) (changed bool) {
		maps.DeleteFunc(inv.locations, func(_ string, old location) bool { return now.Sub(old.expires) > readTimeout })
		holders := map[string][]string{}
		for _, instance := range got.instances {
			if instance.State != ec2types.InstanceStateNameTerminated && inv.cluster.Includes(instance.Tags) {
				holders[instance.PrivateIP] = append(holders[instance.PrivateIP], instance.ID)
				changed = inv.store(instance.ID, instance, got, now) || changed
			}
		}
		for _, address := range got.asked {
			found := location{ids: holders[address], expires: now.Add(locationLifetime)}
			if len(found.ids) == 0 {
				found.err, found.expires = got.err, now.Add(firstBackoff)
			}
			inv.locations[address] = found
		}
		return changed
	})
}
