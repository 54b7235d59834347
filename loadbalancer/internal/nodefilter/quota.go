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

// zoneQueue is one zone's nodes that pass every other rule, and have yet to get a place.
type zoneQueue struct {
	name      string
	unreached bool
	taken     int
	classes   [classCount][]candidate
	sorted    [classCount]bool
}

type candidate struct {
	verdict int
	lot     uint64
}

// next returns the class of the zone's next node, or classCount if it has none.
func (z *zoneQueue) next() int {
	for class := range classCount {
		if len(z.classes[class]) > 0 {
			return class
		}
	}
	return classCount
}

func (z *zoneQueue) take() {
	class := z.next()
	// Most classes are never reached, so each is sorted only when it is.
	if !z.sorted[class] {
		slices.SortFunc(z.classes[class], func(a, b candidate) int { return cmp.Or(cmp.Compare(a.lot, b.lot), cmp.Compare(a.verdict, b.verdict)) })
		z.sorted[class] = true
	}
	z.classes[class] = z.classes[class][1:]
	z.taken++
}

// compareZones puts first the zone whose next node has the best claim to a place.
func compareZones(a, b *zoneQueue) int {
	rank := func(worse bool) int {
		if worse {
			return 1
		}
		return 0
	}
	return cmp.Or(rank(a.unreached)-rank(b.unreached), rank(a.next() >= registeredOnly)-rank(b.next() >= registeredOnly),
		a.taken-b.taken, a.next()-b.next(), cmp.Compare(a.name, b.name))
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
	zones := queueByZone(verdicts, in)
	open := slices.Clone(zones)
	for range cmp.Or(quota.Total, targets) {
		open = slices.DeleteFunc(open, func(z *zoneQueue) bool {
			return z.next() == classCount || (quota.PerZone > 0 && z.taken == quota.PerZone && z.name != "")
		})
		if len(open) == 0 {
			break
		}
		slices.MinFunc(open, compareZones).take()
	}
	cause := fmt.Sprintf("more nodes pass than %s allows", quota.Source)
	for _, zone := range zones {
		for _, class := range zone.classes {
			for _, left := range class {
				v := &verdicts[left.verdict]
				*v = Verdict{Node: v.Node, Reason: OverQuota, cause: cause, registered: v.registered}
			}
		}
	}
}

func queueByZone(verdicts []Verdict, in Input) []*zoneQueue {
	var zones []*zoneQueue
	seed := hash(in.Quota.Seed)
	for i := range verdicts {
		v := &verdicts[i]
		if !v.Target {
			continue
		}
		name := v.Node.Zone()
		at := slices.IndexFunc(zones, func(z *zoneQueue) bool { return z.name == name })
		if at < 0 {
			at, zones = len(zones), append(zones, &zoneQueue{name: name, unreached: name != "" && len(in.Quota.Zones) > 0 && !slices.Contains(in.Quota.Zones, name)})
		}
		class := neither
		if v.registered {
			class = registeredOnly
		}
		if in.Local && in.EndpointNodes.Has(v.Node.Name) {
			class -= registeredOnly
		}
		// Multiplying by a large odd number spreads the seed's effect over all bits.
		zones[at].classes[class] = append(zones[at].classes[class], candidate{i, (v.Node.lot ^ seed) * 0x9e3779b97f4a7c15})
	}
	return zones
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
