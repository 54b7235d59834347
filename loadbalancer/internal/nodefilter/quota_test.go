package nodefilter

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func zone(name string) trait { return func(m *machine) { m.instance.Zone = name } }

var zoneNames = []string{"a", "b", "c"}

func TestWhoGetsAPlaceUnderAQuota(t *testing.T) {
	a, b := zone("a"), zone("b")
	holding := func(quota Quota, nodes ...string) Input {
		return Input{Quota: quota, Selection: Selection{Local: true}, EndpointNodes: sets.New(nodes...)}
	}
	for name, tc := range map[string]struct {
		in              Input
		machines        []*machine
		want, overQuota string
	}{
		"no limit": {Input{}, []*machine{node("1", a), node("2", a)}, "1 2", ""},
		"just at a limit": {Input{Quota: Quota{Total: 2, PerZone: 2}},
			[]*machine{node("1", a), node("2", a)}, "1 2", ""},
		"a node that fails a rule takes no place": {
			Input{Quota: Quota{Total: 1}}, []*machine{node("1", a, serving, excluded), node("2", a)}, "2", ""},
		"registered nodes first": {
			Input{Quota: Quota{Total: 1}}, []*machine{node("1", a), node("2", a, serving), node("3", b)}, "2", "1 3"},
		"an empty zone before a second place": {
			holding(Quota{Total: 2}, "1"),
			[]*machine{node("1", a, serving), node("2", a, serving), node("3", b)}, "1 3", "2"},
		"endpoints before registration and spread": {
			holding(Quota{Total: 2}, "1", "2"),
			[]*machine{node("1", a), node("2", a), node("3", b, serving)}, "1 2", "3"},
		"endpoints count only under Local": {
			Input{Quota: Quota{Total: 1}, EndpointNodes: sets.New("1")},
			[]*machine{node("1", a), node("2", a, serving)}, "2", "1"},
		"a zone's limit spares the others": {
			Input{Quota: Quota{PerZone: 1}}, []*machine{node("1", a), node("2", a, serving), node("3", b)}, "2 3", "1"},
		"zones without the load balancer last": {
			Input{Quota: Quota{Total: 2, Zones: []string{"b"}}},
			[]*machine{node("1", a, serving), node("2", b), node("3", b)}, "2 3", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			result := decide(cloudconfig.NodeFilter{}, tc.in, tc.machines...)
			var over []string
			for _, v := range result.Verdicts {
				if v.Reason == OverQuota {
					over = append(over, v.Node.Name)
				}
			}
			if got := targetNames(result); got != tc.want || fmt.Sprint(over) != "["+tc.overQuota+"]" {
				t.Errorf("targets %q and %v over quota, want %q and [%s]", got, over, tc.want, tc.overQuota)
			}
		})
	}
}

// fleet returns fit nodes, going round the zones.
func fleet(count int) (machines []*machine) {
	for i := range count {
		machines = append(machines, node(fmt.Sprint("n", i), zone(zoneNames[i%len(zoneNames)])))
	}
	return machines
}

func TestServicesChooseDifferentNodes(t *testing.T) {
	chosen := sets.New[string]()
	for i := range 20 {
		for node := range decide(cloudconfig.NodeFilter{},
			Input{Quota: Quota{Total: 30, Seed: fmt.Sprint("service-", i)}}, fleet(90)...).Targets.Nodes() {
			chosen.Insert(node.Name)
		}
	}
	if chosen.Len() < 85 {
		t.Errorf("20 Services use %d of 90 nodes", chosen.Len())
	}
}

// drawCrowd returns fit nodes in uneven zones, some of them registered, under a quota.
func drawCrowd(t *rapid.T) world {
	w := world{machines: fleet(rapid.IntRange(1, 12).Draw(t, "nodes"))}
	w.in.Quota = Quota{Total: rapid.IntRange(0, 8).Draw(t, "total"), PerZone: rapid.IntRange(0, 4).
		Draw(t, "per zone"), Seed: rapid.StringN(0, 2, -1).Draw(t, "seed")}
	for _, m := range w.machines {
		m.instance.Zone = rapid.SampledFrom(zoneNames).Draw(t, "zone")
		m.health = rapid.SampledFrom([]Health{0, Healthy}).Draw(t, "health")
	}
	return w
}

// register makes the decision come true, and returns the targets' names.
func (w world) register() sets.Set[string] {
	targets, names := w.decide().Targets, sets.New[string]()
	for _, m := range w.machines {
		if m.health = 0; targets.Has(m.instance.ID) {
			m.health = Healthy
			names.Insert(m.node.Name)
		}
	}
	return names
}

func TestAQuotaIsFilledEvenlyAndNeverPassed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawCrowd(t)
		targets, unlimited := w.decide().Targets, len(w.machines)
		room, taken, allRoom, fullest := map[string]int{}, map[string]int{}, 0, 0
		for _, m := range w.machines {
			if room[m.instance.Zone] < cmp.Or(w.in.Quota.PerZone, unlimited) {
				room[m.instance.Zone]++
				allRoom++
			}
			if targets.Has(m.instance.ID) {
				taken[m.instance.Zone]++
				fullest = max(fullest, taken[m.instance.Zone])
			}
		}
		if want := min(allRoom, cmp.Or(w.in.Quota.Total, unlimited)); targets.Len() != want {
			t.Fatalf("%d targets, want %d", targets.Len(), want)
		}
		for name := range room {
			if taken[name] > room[name] || taken[name] < min(room[name], fullest-1) {
				t.Fatalf("the zones have %v, with room for %v", taken, room)
			}
		}
	})
}

func TestNodeOrderDoesNotMatterUnderAQuota(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawCrowd(t)
		first := targetNames(w.decide())
		w.machines = rapid.Permutation(w.machines).Draw(t, "order")
		if second := targetNames(w.decide()); first != second {
			t.Fatalf("%q, then %q", first, second)
		}
	})
}

func TestTheSubsetMovesByAtMostTheNodeThatCameOrWent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawCrowd(t)
		first := w.register()
		if again := w.register(); !again.Equal(first) {
			t.Fatalf("with no change, %v became %v", sets.List(first), sets.List(again))
		}
		changed := node("new", zone(rapid.SampledFrom(zoneNames).Draw(t, "zone")))
		if at := rapid.IntRange(-1, len(w.machines)-1).Draw(t, "leaver"); at < 0 {
			w.machines = append(w.machines, changed)
		} else {
			changed = w.machines[at]
			w.machines = slices.Delete(w.machines, at, at+1)
		}
		moved := w.register().SymmetricDifference(first)
		if moved.Len() > 2 || (moved.Len() > 0 && !moved.Has(changed.node.Name)) {
			t.Fatalf("%s moved %v", changed.node.Name, sets.List(moved))
		}
	})
}
