package nodefilter

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// TestMain sets defaults; the command line, parsed later, overrides them.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

type world struct {
	config   cloudconfig.NodeFilter
	in       Input
	machines []*machine
	// barred nodes were given a hard fault, and dedicated ones the taint.
	barred, dedicated sets.Set[string]
}

func (w world) decide() Result { return decide(w.config, w.in, w.machines...) }

func drawWorld(t *rapid.T) world {
	coin := func(name string) bool { return rapid.Bool().Draw(t, name) }
	modes := rapid.SampledFrom([]cloudconfig.ControlPlaneMode{"auto", "auto", "never", "always"})
	w := world{barred: sets.New[string](), dedicated: sets.New[string]()}
	w.config = cloudconfig.NodeFilter{
		ControlPlaneNodes: modes.Draw(t, "cluster mode"), ExcludeCordoned: coin("ExcludeCordoned"),
	}
	w.in.Selection = Selection{
		Local:        coin("Local"),
		ControlPlane: modes.Draw(t, "Service mode"),
		Selector:     labels.Set{"pool": "web"}.AsSelector(),
	}
	never := w.config.ControlPlaneNodes == "never" || w.in.ControlPlane == "never"
	hard := []trait{
		deleting, excluded, label("pool", "gpu"), providerID(""), fargate, untagged, otherVPC, state("stopped"),
	}
	endpoints := sets.New[string]()
	for i := range rapid.IntRange(1, 5).Draw(t, "nodes") {
		name := fmt.Sprint("n", i)
		m := node(name, label("pool", "web"))
		give := func(what string, odds int, is trait) bool {
			given := rapid.IntRange(1, odds).Draw(t, name+" "+what) == odds
			if given {
				is(m)
			}
			return given
		}
		give("registered", 2,
			health(rapid.SampledFrom([]Health{Healthy, Starting, Unhealthy, HealthUnknown}).Draw(t, "health")))
		give("departing", 2, departing)
		give("cordoned", 3, cordoned)
		give("not Ready", 2, notReady)
		give("rejected", 8, rejected)
		give("endpoint", 4, func(*machine) { endpoints.Insert(name) })
		isDedicated := give("dedicated", 5, all(dedicated, func(*machine) { w.dedicated.Insert(name) }))
		isMaster := give("master", 2, master)
		if give("hard fault", 5, rapid.SampledFrom(hard).Draw(t, "fault")) || (never && (isMaster || isDedicated)) {
			w.barred.Insert(name)
		} else {
			give("unseen", 8, unseen)
		}
		w.machines = append(w.machines, m)
	}
	if coin("endpoints readable") {
		w.in.EndpointNodes = endpoints
	}
	return w
}

func TestNodeOrderDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		first := targetNames(w.decide())
		w.machines = rapid.Permutation(w.machines).Draw(t, "order")
		if second := targetNames(w.decide()); first != second {
			t.Fatalf("%q, then %q", first, second)
		}
	})
}

func TestAHardRuleAlwaysHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		targets := w.decide().Targets
		for _, m := range w.machines {
			// A deletion is no hard rule for a registered node that may have pods of a Local Service.
			mayHavePods := w.in.Local && (w.in.EndpointNodes == nil || w.in.EndpointNodes.Has(m.node.Name))
			mayStay := m.node.DeletionTimestamp != nil && m.health != 0 && mayHavePods
			mayNotJoin := m.health == 0 && (m.unseen || m.rejected)
			if ((w.barred.Has(m.node.Name) && !mayStay) || mayNotJoin) && targets.Has(m.instance.ID) {
				t.Fatalf("%s is a target", m.node.Name)
			}
		}
	})
}

func TestSoftRulesNeverEmptyAServingLoadBalancer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		couldStay := func(m *machine) bool {
			return m.health != 0 && !w.barred.Has(m.node.Name) && !w.dedicated.Has(m.node.Name)
		}
		if slices.ContainsFunc(w.machines, couldStay) && w.decide().Targets.Len() == 0 {
			t.Fatal("no target is left")
		}
	})
}

func TestDecidingAgainChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		first := w.decide()
		for _, m := range w.machines {
			if !first.Targets.Has(m.instance.ID) {
				m.health = 0
				continue
			}
			if m.health == 0 {
				m.health = Starting
			}
		}
		second := w.decide()
		for _, m := range w.machines {
			if first.Targets.Has(m.instance.ID) != second.Targets.Has(m.instance.ID) {
				t.Fatalf("%q, then %q", targetNames(first), targetNames(second))
			}
		}
	})
}
