package simulation

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func simulatePods(t *testing.T, name string, scenario func(r *rig)) {
	simulate(t, name, func(r *rig) {
		r.addPod(pod{name: "old", service: "web", node: "w1"})
		r.provide("web", toPods)
		r.want(r.hasPods("web", "old"))
		scenario(r)
	})
}

func TestTheLastHealthyPodStaysUntilAnotherIs(t *testing.T) {
	for name, leave := range map[string]func(*rig){
		"terminating":         func(r *rig) { r.editPod("old", terminating) },
		"of another selector": func(r *rig) { r.deselect("old") },
	} {
		simulatePods(t, name, func(r *rig) {
			r.firstHealthCheckAfter(time.Minute)
			r.addPod(pod{name: "new", service: "web", node: "w2"})
			both := r.hasPods("web", "old", "new")
			leave(r)
			r.sleep(55 * time.Second)
			r.want(both)
			r.within(15*time.Second, r.hasPods("web", "new"))
		})
	}
}

func TestPodsStayWhileTheirSlicesLackARenamedPort(t *testing.T) {
	simulatePods(t, "all slices, and then one", func(r *rig) {
		r.addPod(pod{name: "new", service: "web", node: "w2"})
		r.quiet()
		r.editService("web", func(s *v1.Service) { s.Spec.Ports[0].Name = "renamed" })
		r.quiet()
		r.want(r.hasPods("web", "old", "new"))
		setPorts := func(pod string, ports ...discoveryv1.EndpointPort) {
			r.must(r.api.edit(slicesResource, namespace, "of-"+pod, func(o object) {
				o.(*discoveryv1.EndpointSlice).Ports = ports
			}))
			r.quiet()
		}
		setPorts("new", discoveryv1.EndpointPort{Name: new("renamed"), Port: new(int32(podPort))})
		r.want(r.hasPods("web", "old", "new"))
		// This pod really lacks the port.
		setPorts("old")
		r.want(r.hasPods("web", "new"))
	})
}

func TestPodsLeave(t *testing.T) {
	simulatePods(t, "one of two, while EC2 hangs", func(r *rig) {
		r.addPod(pod{name: "new", service: "web", node: "w2"})
		r.quiet()
		r.hangOn(toEC2)
		r.restart()
		r.editPod("old", terminating)
		r.within(10*time.Second, r.hasPods("web", "new"))
	})
	simulatePods(t, "the last, once it is gone", func(r *rig) {
		r.editPod("old", terminating)
		r.quiet()
		r.want(r.hasPods("web", "old"))
		r.deletePod("old")
		r.within(time.Second, r.hasPods("web"))
	})
	simulatePods(t, "the last, if it is unready and its node is Ready", func(r *rig) {
		r.editNode("w1", ready(v1.ConditionUnknown))
		r.editPod("old", func(p *pod) { p.unready = true })
		r.quiet()
		r.want(r.hasPods("web", "old"))
		r.editNode("w1", ready(v1.ConditionTrue))
		r.within(time.Second, r.hasPods("web"))
	})
}

func TestRulesGoOnThePodsOwnGroups(t *testing.T) {
	simulatePods(t, "an interface of its own", func(r *rig) {
		group := r.addGroup("for-pods", nil)
		r.addPod(pod{name: "new", service: "web", node: "w1", group: group, port: 443})
		r.within(5*time.Second, r.hasPods("web", "old", "new"))
		r.want(func() error { return errorIf(!r.balancer("web").reachesPort(r.aws.Rules(group), 443), "no rule") })
		r.deleteService("web")
		r.quiet()
		r.want(func() error { return errorIf(len(r.aws.Rules(group)) > 0, "rules are left") })
	})
	simulatePods(t, "a delegated prefix", func(r *rig) {
		group, node := r.addGroup("custom-network", nil), r.instances["w2"]
		first := netip.MustParsePrefix(r.subnetCIDR(node.SubnetID)).Addr().As4()
		first[3] = 32
		prefix := netip.PrefixFrom(netip.AddrFrom4(first), 28)
		r.aws.EditInstance(node.ID, func(in *fake.Instance) {
			in.ExtraInterfaces = []fake.Interface{
				{Prefixes: []string{prefix.String()}, SecurityGroupIDs: []string{group}},
			}
		})
		r.addPod(pod{name: "new", service: "web", node: "w2", address: prefix.Addr().Next().String()})
		r.within(5*time.Second, r.hasPods("web", "old", "new"))
		r.want(func() error { return errorIf(!r.balancer("web").reachesPort(r.aws.Rules(group), podPort), "no rule") })
	})
	simulatePods(t, "none for a bare address, which could be a database's", func(r *rig) {
		group := r.addGroup("database", nil)
		r.addPod(pod{name: "db", service: "web", node: "w1", group: group, bare: true})
		r.addPod(pod{name: "peered", service: "web", address: "172.31.0.5", bare: true})
		r.addPod(pod{name: "public", service: "web", address: "192.0.2.5", bare: true})
		r.quiet()
		r.want(r.hasPods("web", "old", "db", "peered"), r.warned("TargetRejected", "192.0.2.5"))
		r.want(func() error { return errorIf(len(r.aws.Rules(group)) > 0, "the database's group was opened") })
	})
}

func (r *rig) warned(reason, text string) condition {
	return func() error {
		found := slices.ContainsFunc(r.warnings(reason), func(e event) bool {
			return strings.Contains(e.message, text)
		})
		return errorIf(!found, "no %s says %q: %v", reason, text, r.warnings(reason))
	}
}

func TestIPv6Pods(t *testing.T) {
	simulate(t, "beside IPv4 ones", func(r *rig) {
		r.addPod(pod{name: "four", service: "web", node: "w1"})
		r.addPod(pod{name: "six", service: "web", node: "w1", address: "2001:db8:0:2::99"})
		r.provide("web", toPods, families(v1.IPv6Protocol))
		r.want(r.hasPods("web", "six"))
	})
}

func TestGates(t *testing.T) {
	gated := pod{name: "new", service: "web", node: "w2", gate: ourGate}
	simulatePods(t, "opens within 3 s of health, across a restart", func(r *rig) {
		r.firstHealthCheckAfter(time.Minute)
		r.addPod(gated)
		r.sleep(20 * time.Second)
		r.restart()
		r.sleep(40 * time.Second)
		r.want(r.gateIs("new", v1.ConditionFalse))
		r.within(3*time.Second, r.gateIs("new", v1.ConditionTrue))
		r.sleep(time.Minute)
		r.want(r.hasPods("web", "old", "new"))
	})
	simulatePods(t, "is not asked about often while it is too early", func(r *rig) {
		r.firstHealthCheckAfter(2 * time.Minute)
		r.addPod(pod{name: "first", service: "web", node: "w2", gate: ourGate})
		r.sleep(3 * time.Minute)
		var reads atomic.Int32
		r.inject(func(_ context.Context, call fake.Call, proceed func() error) error {
			if call.Operation == "DescribeTargetHealth" {
				reads.Add(1)
			}
			return proceed()
		})
		r.addPod(gated)
		r.sleep(2 * time.Minute)
		r.within(3*time.Second, r.gateIs("new", v1.ConditionTrue))
		r.must(errorIf(reads.Load() > 12, "%d reads of health", reads.Load()))
	})
	simulatePods(t, "opens when its Service goes", func(r *rig) {
		r.inject(func(_ context.Context, _ fake.Call, _ func() error) error { return fake.APIError("Unavailable") })
		r.addPod(gated)
		r.quiet()
		r.want(r.gateIs("new", v1.ConditionFalse))
		r.deleteService("web")
		r.within(3*time.Second, r.gateIs("new", v1.ConditionTrue))
	})
	simulate(t, "waits for no Service with instance targets", func(r *rig) {
		r.provide("web", toPods, unannotate("nlb-target-type"))
		r.addPod(gated)
		r.within(time.Second, r.gateIs("new", v1.ConditionTrue))
	})
}

func TestTwoServicesCannotShareAName(t *testing.T) {
	simulate(t, "made at once", func(r *rig) {
		before := len(r.aws.Snapshot().SecurityGroups)
		r.addService("a", asNLB, annotate("name", "shared"))
		r.addService("b", asNLB, annotate("name", "shared"), ports(tcp(81, 30081)))
		r.quiet()
		lb, _ := r.aws.NLB("shared")
		r.want(func() error { return errorIf(len(lb.Listeners) != 1, "it has the listeners %v", lb.Listeners) })
		r.want(r.warned("SyncLoadBalancerFailed", "another load balancer has the name shared"))
		r.deleteService("a")
		r.deleteService("b")
		r.sleep(5 * time.Minute)
		left := r.aws.Snapshot()
		r.want(func() error {
			return errorIf(len(left.NLBs)+len(left.TargetGroups)+len(left.SecurityGroups) != before,
				"something is left")
		})
	})
}

func TestClasses(t *testing.T) {
	simulate(t, "none is touched unless configured", func(r *rig) {
		r.addService("a", withClass)
		r.addService("b", annotate("type", "nlb-ip"))
		r.quiet()
		r.want(func() error { return errorIf(!r.lastWritten().IsZero(), "AWS was written to") })
	})
	simulate(t, "an edit of the type annotation moves no load balancer", func(r *rig) {
		r.config.LoadBalancer.Classes = []string{lbcClass}
		r.restart()
		r.provide("classed", annotate("type", "external"), annotate("nlb-target-type", "instance"))
		r.provide("plain", asNLB)
		r.editService("classed", asNLB)
		r.editService("plain", annotate("type", "external"), annotate("nlb-target-type", "instance"))
		r.quiet()
		r.restart()
		r.addNode("w3")
		r.quiet()
		r.want(r.isTarget("classed", "w3"), r.isTarget("plain", "w3"))
		r.want(func() error { return errorIf(len(r.aws.Snapshot().NLBs) != 2, "another load balancer was made") })
	})
	for name, othersUseBackend := range map[string]bool{"carries the backend group": true,
		"has no load balancer": false} {
		simulate(t, "one that is left alone and "+name+" holds up no deletion", func(r *rig) {
			r.config.LoadBalancer.Classes = []string{lbcClass}
			r.restart()
			quic := annotate("quic-enabled-ports", "80")
			r.provide("other", asNLB)
			if othersUseBackend {
				r.provide("web", withClass)
				r.editService("web", quic)
			} else {
				r.addService("web", withClass, quic)
			}
			r.quiet()
			r.restart()
			r.quiet()
			r.deleteService("other")
			r.within(5*time.Minute, r.serviceIsGone("other"))
			r.must(errorIf(othersUseBackend && !r.published("web").serves(), "web has lost its rules"))
		})
	}
	simulate(t, "one with QUIC is left alone", func(r *rig) {
		r.config.LoadBalancer.Classes = []string{lbcClass}
		r.restart()
		r.provide("web", withClass)
		r.editService("web", annotate("quic-enabled-ports", "80"))
		r.quiet()
		r.depart("w1", excluded)
		r.quiet()
		r.want(r.isTarget("web", "w1"), r.warned("SyncLoadBalancerFailed", "quic-enabled-ports"))
		r.editService("web", func(s *v1.Service) { s.Spec.Selector = map[string]string{"app": "web"} })
		r.restart()
		r.addPod(pod{name: "new", service: "web", node: "w2", gate: ourGate})
		r.within(10*time.Second, r.gateIs("new", v1.ConditionTrue))
	})
	simulate(t, "nodes move to a new node port even while none may join", func(r *rig) {
		r.config.LoadBalancer.Classes = []string{lbcClass}
		r.restart()
		r.provide("web", withClass)
		r.editNode("w1", ready(v1.ConditionUnknown))
		r.editService("web", ports(tcp(80, 30999)))
		r.quiet()
		r.want(r.isTarget("web", "w1"), r.isTarget("web", "w2"))
	})
}
