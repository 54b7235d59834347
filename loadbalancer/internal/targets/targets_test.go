package targets

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

var cluster = awsapi.Cluster{ID: "c", VPCID: "vpc-1"}

// nodeList has the Ready nodes i-1 and i-2, and i-3, which is excluded.
func nodeList() *nodefilter.NodeList {
	var nodes []*v1.Node
	for _, id := range []string{"i-1", "i-2", "i-3"} {
		nodes = append(nodes, &v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: id},
			Spec:       v1.NodeSpec{ProviderID: "aws:///a/" + id},
			Status:     v1.NodeStatus{Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}},
		})
	}
	nodes[2].Labels = map[string]string{v1.LabelNodeExcludeBalancers: ""}
	return nodefilter.NewNodeList(cloudconfig.NodeFilter{}, cluster, nodes,
		func(id string) (*inventory.Instance, bool) {
			return &inventory.Instance{ID: id, State: "running", VPCID: cluster.VPCID, Tags: cluster.OwnerTags()}, true
		})
}

func groupWith(registered ...Target) TargetGroup {
	group := TargetGroup{Name: "g", Port: 30080, TargetType: traffic.Instance, InUse: true}
	group.Members = group.Members.With(registered, time.Time{})
	return group
}

func TestWhatChangesInAGroupOfNodes(t *testing.T) {
	one, two, three, old := Target{"i-1", 30080}, Target{"i-2", 30080}, Target{"i-3", 30080}, Target{"i-1", 30079}
	for name, c := range map[string]struct {
		registered       []Target
		removeOnly       bool
		missing, surplus []Target
		removalWaits     bool
	}{
		"empty":             {missing: []Target{one, two}},
		"right":             {registered: []Target{one, two}},
		"one leaves":        {registered: []Target{one, two, three}, surplus: []Target{three}},
		"the last leaves":   {[]Target{three}, false, []Target{one, two}, []Target{three}, true},
		"another node port": {[]Target{old, two}, false, []Target{one}, []Target{old}, false},
		"only removals":     {[]Target{old, three}, true, nil, []Target{three}, false},
	} {
		group := groupWith(c.registered...)
		choice := Nodes{}.Choose(Input{Nodes: nodeList(), Groups: TargetGroups{group}, RemoveOnly: c.removeOnly})
		change := choice.changeFor(group)
		_, deregister := choice.Steps(group, nil)
		waits := len(deregister) > 0 && len(deregister[0].Requires) > 0
		if !slices.Equal(change.missing, c.missing) || !slices.Equal(change.surplus, c.surplus) ||
			waits != c.removalWaits {
			t.Errorf("%s: got +%v -%v, and the removal waits: %t", name, change.missing, change.surplus, waits)
		}
	}
}

func TestHowFarALeavingNodeHasGot(t *testing.T) {
	three := []Target{{"i-3", 30080}}
	for want, members := range map[DrainState]Members{
		Drained:    {},
		Unchecked:  {DrainingUnknown: true},
		Draining:   Members{}.Without(three, time.Time{}),
		Registered: Members{}.With(three, time.Time{}),
	} {
		groups := TargetGroups{groupWith()}
		groups[0].Members = members
		got := Nodes{}.Choose(Input{Nodes: nodeList(), Groups: groups}).NodeDrains(groups)
		if len(got) != 1 || got["i-3"].State != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestWhenAGateOpens(t *testing.T) {
	pod := podfilter.Endpoint{
		Address: netip.MustParseAddr("10.0.0.1"), Ports: map[string]int32{"": 8080},
		UID: "pod", Gated: true, WaitsSince: time.Unix(1, 0),
	}
	for _, c := range []struct {
		policy GatePolicy
		health nodefilter.Health
		opens  bool
	}{
		{UntilHealthy, nodefilter.Starting, false},
		{UntilHealthy, nodefilter.Unhealthy, false},
		{UntilHealthy, nodefilter.Healthy, true},
		{UntilChecked, nodefilter.Starting, false},
		{UntilChecked, nodefilter.Unhealthy, true},
	} {
		groups := TargetGroups{{
			Name: "g", TargetType: traffic.IP, ServicePort: 80, InUse: true,
			Members: Members{Registered: map[Target]nodefilter.Health{{"10.0.0.1", 8080}: c.health}},
		}}
		choice := Pods{PortNames: map[int32]string{80: ""}}.
			Choose(Input{Nodes: nodeList(), Endpoints: []podfilter.Endpoint{pod}, Groups: groups})
		waitsFor, lookedAt := choice.Gates(groups, c.policy)["pod"]
		_, polls := choice.GateCheckIn(groups, c.policy, pod.WaitsSince)
		if !lookedAt || (waitsFor == "") != c.opens || polls == c.opens {
			t.Errorf("%+v: it waits for %q, and health is read again: %t", c, waitsFor, polls)
		}
	}
}
