package nodefilter

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
)

// Quota is how many nodes a load balancer takes. A zero number is no limit.
type Quota struct {
	Total, PerZone int
	// Source names the limit in a verdict.
	Source string
	// Zones are the load balancer's, if known. Nodes elsewhere get no traffic, so they come last.
	Zones []string
	// Seed makes different Services choose different nodes.
	Seed string
}

// Within a zone, nodes are taken in the order of these classes.
const (
	holdsEndpointAndRegistered = iota
	holdsEndpointOnly
	registeredOnly
	neither
	classCount
)

// zoneQueue counts one zone's nodes that pass every other rule.
type zoneQueue struct {
	name      string
	unreached bool
	taken     int
	// nodes counts each class, and left those of it that have no place yet.
	nodes, left [classCount]int
	// next is the first class with a node left, or classCount.
	next int
	// tied are the nodes of the one class that has places for only some.
	tied []candidate
}

type candidate struct {
	verdict int
	draw    uint64
}

func (z *zoneQueue) take() {
	z.left[z.next]--
	z.taken++
	for z.next < classCount && z.left[z.next] == 0 {
		z.next++
	}
}

// compareZones puts first the zone whose next node has the best claim to a place.
func compareZones(a, b *zoneQueue) int {
	rank := func(worse bool) int {
		if worse {
			return 1
		}
		return 0
	}
	order := cmp.Or(rank(a.unreached)-rank(b.unreached), rank(a.next >= registeredOnly)-rank(b.next >= registeredOnly),
		a.taken-b.taken, a.next-b.next)
	if order != 0 {
		return order
	}
	return cmp.Compare(a.name, b.name)
}

// applyQuota cuts the targets down to a subset that is spread over the zones, and
// that changes no more than it must when nodes come and go.
func applyQuota(verdicts []Verdict, in Input) {
	quota, targets := in.Quota, 0
	for i := range verdicts {
		if verdicts[i].Target {
			targets++
		}
	}
	if targets <= min(cmp.Or(quota.Total, targets), cmp.Or(quota.PerZone, targets)) {
		return
	}
	zones, seats := queueByZone(verdicts, in)
	share(slices.Clone(zones), cmp.Or(quota.Total, targets), quota.PerZone)

	cause, seed := fmt.Sprintf("more nodes pass than %s allows", quota.Source), hash(quota.Seed)
	leaveOut := func(v *Verdict) {
		v.Target, v.soft, v.Reason, v.Exception, v.cause = false, false, OverQuota, "", cause
	}
	for i, seat := range seats {
		switch zone := zones[seat.zone]; {
		case !verdicts[i].Target || zone.left[seat.class] == 0:
		case zone.left[seat.class] == zone.nodes[seat.class]:
			leaveOut(&verdicts[i])
		default:
			// Multiplying by a large odd number spreads the seed's effect over all bits.
			zone.tied = append(zone.tied, candidate{i, (verdicts[i].Node.hash ^ seed) * 0x9e3779b97f4a7c15})
		}
	}
	for _, zone := range zones {
		if len(zone.tied) > 0 {
			slices.SortFunc(zone.tied, func(a, b candidate) int {
				return cmp.Or(cmp.Compare(a.draw, b.draw), cmp.Compare(a.verdict, b.verdict))
			})
			for _, loser := range zone.tied[len(zone.tied)-zone.left[zone.next]:] {
				leaveOut(&verdicts[loser.verdict])
			}
		}
	}
}

// share hands out places one at a time, to the zone with the best claim.
func share(open []*zoneQueue, places, perZone int) {
	for ; places > 0 && len(open) > 0; places-- {
		best := slices.MinFunc(open, compareZones)
		if best.take(); best.next == classCount || (best.taken == perZone && best.name != "") {
			open = slices.DeleteFunc(open, func(z *zoneQueue) bool { return z == best })
		}
	}
}

// seat is where a target is counted.
type seat struct{ zone, class uint16 }

// queueByZone returns the zones, and a seat for each verdict.
func queueByZone(verdicts []Verdict, in Input) (zones []*zoneQueue, seats []seat) {
	seats = make([]seat, len(verdicts))
	for i := range verdicts {
		v := &verdicts[i]
		if !v.Target {
			continue
		}
		name := v.Node.Zone()
		at := slices.IndexFunc(zones, func(z *zoneQueue) bool { return z.name == name })
		if at < 0 {
			unreached := name != "" && len(in.Quota.Zones) > 0 && !slices.Contains(in.Quota.Zones, name)
			at, zones = len(zones), append(zones, &zoneQueue{name: name, unreached: unreached, next: classCount})
		}
		class := neither
		if v.registered {
			class = registeredOnly
		}
		if in.Local && in.EndpointNodes.Has(v.Node.Name) {
			class -= registeredOnly
		}
		zone := zones[at]
		zone.nodes[class]++
		zone.left[class]++
		zone.next, seats[i] = min(zone.next, class), seat{uint16(at), uint16(class)}
	}
	return zones, seats
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
