package podfilter

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// seen is an endpoint, and what AWS says of it. One without a name is only a target.
type seen struct {
	Endpoint
	health nodefilter.Health
}

func verdictsOf(healthIsFresh bool, pods ...seen) string {
	in := Input{
		PortName: new("http"), AllPortNames: []string{"http"}, HealthIsFresh: healthIsFresh,
		Registered: map[Target]nodefilter.Health{}, NodeIsReady: func(node string) bool { return node != "lost" },
		LeavesWithNode: func(pod *Endpoint) bool { return pod.Node == "leaving" },
	}
	for i, pod := range pods {
		pod.Address, pod.Ports = netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}), map[string]int32{"http": 8080}
		if pod.Pod != "" {
			in.Endpoints = append(in.Endpoints, pod.Endpoint)
		}
		if pod.health != 0 {
			in.Registered[Target{pod.Address, 8080}] = pod.health
		}
	}
	var all []string
	for _, v := range Evaluate(in) {
		all = append(all, strings.TrimSpace(fmt.Sprint(v.IsTarget, " ", v.Reason)))
	}
	return strings.Join(all, ", ")
}

var (
	ready  = Endpoint{Pod: "ready", Ready: true, Serving: true}
	ending = Endpoint{Pod: "ending", Terminating: true, Serving: true}

	onLeavingNode = Endpoint{Pod: "agent", Node: "leaving", Ready: true, Serving: true}
)

func TestWhichPodsAreTargets(t *testing.T) {
	const healthy, starting, unhealthy = nodefilter.Healthy, nodefilter.Starting, nodefilter.Unhealthy
	for name, c := range map[string]struct {
		pods []seen
		want string
	}{
		"Ready":               {[]seen{{ready, 0}}, "true"},
		"not Ready":           {[]seen{{Endpoint{Pod: "a"}, 0}}, "false NotReady"},
		"waiting at its gate": {[]seen{{Endpoint{Pod: "a", Gated: true}, 0}}, "true"},
		"gated on a lost node": {[]seen{{Endpoint{Pod: "a", Gated: true, Node: "lost"}, 0}},
			"false NotReady"},
		"the last healthy one on a lost node": {[]seen{{Endpoint{Pod: "a", Node: "lost"}, healthy}}, "true NotReady"},
		"ending beside a healthy one":         {[]seen{{ready, healthy}, {ending, healthy}}, "true, false Terminating"},
		"ending beside a starting one":        {[]seen{{ready, starting}, {ending, healthy}}, "true, true Terminating"},
		"ending and unhealthy": {[]seen{{ready, starting}, {ending, unhealthy}},
			"true, false Terminating"},
		"gone beside a starting one": {[]seen{{ready, starting}, {Endpoint{}, healthy}}, "true, false NoEndpoint"},
		"on a leaving node":          {[]seen{{ready, healthy}, {onLeavingNode, healthy}}, "true, false NodeLeaving"},
		"the last healthy one on a leaving node": {[]seen{{ready, starting}, {onLeavingNode, healthy}},
			"true, true NodeLeaving"},
		"the only one on a leaving node": {[]seen{{onLeavingNode, 0}}, "true NodeLeaving"},
		"gone": {[]seen{{ready, healthy}, {Endpoint{}, healthy}},
			"true, false NoEndpoint"},
	} {
		if got := verdictsOf(true, c.pods...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNoServingPodLeavesOnOldHealth(t *testing.T) {
	got := verdictsOf(false, seen{ready, nodefilter.Healthy}, seen{ending, nodefilter.Healthy})
	if want := "true, true Terminating"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
