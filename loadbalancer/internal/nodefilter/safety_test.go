package nodefilter

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func TestTargets(t *testing.T) {
	type nodes = []*machine
	never := cloudconfig.NodeFilter{ControlPlaneNodes: cloudconfig.ControlPlaneNever}
	always := cloudconfig.NodeFilter{ControlPlaneNodes: cloudconfig.ControlPlaneAlways}
	noCordoned := cloudconfig.NodeFilter{ExcludeCordoned: true}
	asking := func(s Selection) Input { return Input{Selection: s} }
	podsOn := func(names ...string) Input {
		return Input{Selection: Selection{Local: true}, EndpointNodes: sets.New(names...)}
	}
	edge := label("pool", "edge")
	for name, c := range map[string]struct {
		config cloudconfig.NodeFilter
		in     Input
		nodes  nodes
		want   string
	}{
		"master and workers": {
			nodes: nodes{node("cp", master, dedicated), node("w1"), node("w2")}, want: "w1 w2",
		},
		"lone untainted master": {nodes: nodes{node("cp", master)}, want: "cp:resort"},
		"lone dedicated master": {nodes: nodes{node("cp", dedicated, serving)}},
		"lone excluded master":  {nodes: nodes{node("cp", master, excluded, serving)}},
		"a fit master joins masters": {
			nodes: nodes{node("a", master, serving), node("b", master), node("c", master, notReady)},
			want:  "a:resort b:resort",
		},
		"a departing master leaves masters": {
			nodes: nodes{node("a", master, serving), node("b", master, serving, departing)}, want: "a:resort",
		},
		"an unready master beats a departing one": {
			nodes: nodes{node("a", master, notReady), node("b", master, departing)}, want: "a:resort",
		},
		"registered nodes beat masters": {
			nodes: nodes{node("cp", master), node("w1", serving, departing), node("w2", departing)}, want: "w1:resort",
		},
		"masters beat unready nodes": {nodes: nodes{node("cp", master), node("w", notReady)}, want: "cp:resort"},
		"unready nodes come last":    {nodes: nodes{node("cp", dedicated), node("w", notReady)}, want: "w:resort"},
		"never":                      {config: never, in: podsOn("cp"), nodes: nodes{node("cp", master, serving)}},
		"always": {
			config: always, nodes: nodes{node("cp", dedicated), node("w")}, want: "cp w",
		},
		"a Service loosens auto": {
			in: asking(Selection{ControlPlane: "always"}), nodes: nodes{node("cp", master), node("w")}, want: "cp w",
		},
		"a Service tightens always": {
			config: always, in: asking(Selection{ControlPlane: "never"}), nodes: nodes{node("cp", master)},
		},
		"a Service cannot loosen never": {
			config: never, in: asking(Selection{ControlPlane: "always"}), nodes: nodes{node("cp", master)},
		},
		"ExcludeCordoned": {
			config: noCordoned, nodes: nodes{node("w1", serving, cordoned), node("w2", serving)}, want: "w2",
		},
		"all cordoned": {
			config: noCordoned,
			nodes:  nodes{node("w1", serving, cordoned), node("w2", serving, cordoned)},
			want:   "w1:resort w2:resort",
		},
		"cordoned with the pods": {
			config: noCordoned,
			in:     podsOn("w1"),
			nodes:  nodes{node("w1", serving, cordoned), node("w2", serving)},
			want:   "w1:endpoint w2",
		},
		"master with the pods": {
			in: podsOn("cp"), nodes: nodes{node("cp", dedicated), node("w")}, want: "cp:endpoint w",
		},
		"excluded with the pods": {
			in: podsOn("w1"), nodes: nodes{node("w1", serving, excluded), node("w2")}, want: "w2",
		},
		"no pods": {
			in: podsOn(), nodes: nodes{node("w1", serving, departing), node("w2", serving)}, want: "w2",
		},
		"pods do not count under Cluster": {
			in: Input{EndpointNodes: sets.New("cp")}, nodes: nodes{node("cp", master), node("w")}, want: "w",
		},
		"endpoints unread": {in: asking(Selection{Local: true}), nodes: nodes{
			node("cp", master), node("w1", serving, departing), node("w2", serving),
		}, want: "w1:unread w2"},
		"cold start": {
			nodes: nodes{node("w1", serving, unseen, notReady), node("w2", serving, unseen), node("w3", unseen)},
			want:  "w1 w2",
		},
		"both labels": {in: asking(Selection{Selector: selector(t, "pool=edge,ssd")}), nodes: nodes{
			node("w1", edge, serving), node("w2", edge, label("ssd", "")),
		}, want: "w2"},
		"every zone but one": {in: asking(Selection{Selector: selector(t, "zone!=a")}), nodes: nodes{
			node("a", label("zone", "a")), node("b", label("zone", "b")),
		}, want: "b"},
		"forged label": {
			in: asking(Selection{Selector: selector(t, "pool=edge")}), nodes: nodes{node("w9", edge, untagged)},
		},
		"malformed selector": {
			in: asking(Selection{Unreadable: true}), nodes: nodes{node("w1", serving), node("w2")}, want: "w1",
		},
		"replacement is new": {nodes: nodes{node("w1", serving, departing), node("w2")}, want: "w1:healthy w2"},
		"replacement is starting": {
			nodes: nodes{node("w1", serving, departing), node("w2", health(Starting))}, want: "w1:healthy w2",
		},
		"the leaver is unhealthy": {nodes: nodes{node("w1", health(Unhealthy), departing), node("w2")}, want: "w2"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := targetNames(decide(c.config, c.in, c.nodes...)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
