package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// inFlightFor is how long a call that was right when it was decided on may still arrive.
const inFlightFor = 2 * time.Minute

// spell is something that holds at times.
type spell struct {
	holds bool
	ended time.Time
}

func (s *spell) set(holds bool) {
	if s.holds && !holds {
		s.ended = time.Now()
	}
	s.holds = holds
}

func (s *spell) heldWithin(span time.Duration) bool { return s.holds || time.Since(s.ended) < span }

// truth is the test's own opinion of who is eligible, not the filter's. It is safe for concurrent use.
type truth struct {
	mu    sync.Mutex
	nodes map[string]*nodeTruth
	// services holds those that are not being deleted.
	services map[string]*serviceTruth
	// pods holds those that are Ready, by address.
	pods map[string]podTruth
	// localPods says where the one pod of each Local Service is.
	localPods map[string]localPod
}

type localPod struct {
	node  string
	since time.Time
}

type nodeTruth struct {
	instance fake.Instance
	// marked holds while some rule may exclude the node.
	marked spell
}

type serviceTruth struct {
	selects spell
	// needsPod holds while no health check can tell the nodes with a pod: with Local, UDP and proxy protocol.
	needsPod spell
	// mayLackRules says that the Service has at some time had a setting under which an NLB gets no node rules.
	mayLackRules bool
	classed      bool
}

func newTruth() *truth {
	return &truth{
		nodes: map[string]*nodeTruth{}, services: map[string]*serviceTruth{}, pods: map[string]podTruth{},
		localPods: map[string]localPod{},
	}
}

func (t *truth) placeLocalPod(service, node string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.localPods[service] = localPod{node, time.Now()}
}

func (t *truth) addNode(name string, instance fake.Instance) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodes[name] = &nodeTruth{instance: instance}
}

func (t *truth) markNode(name string, marked bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodes[name].marked.set(marked)
}

func (t *truth) noteService(service *v1.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.services[service.Name] == nil {
		t.services[service.Name] = &serviceTruth{}
	}
	value := func(name string) string { return service.Annotations[annotationPrefix+name] }
	s := t.services[service.Name]
	s.classed = service.Spec.LoadBalancerClass != nil
	s.selects.set(value("target-node-selector") != "")
	sendsHeader := value("proxy-protocol")+value("proxy-protocol-per-target-group") != "" ||
		strings.Contains(value("target-group-attributes"), "proxy_protocol_v2.enabled=true")
	isUDP := func(port v1.ServicePort) bool { return port.Protocol == v1.ProtocolUDP }
	isLocal := service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal
	s.needsPod.set(sendsHeader && isLocal && slices.ContainsFunc(service.Spec.Ports, isUDP))
	if value("manage-backend-security-group-rules") == "false" || value("security-groups") != "" {
		s.mayLackRules = true
	}
}

func (t *truth) dropService(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.services, name)
}

// entitlement is a Service with the nodes that must not be taken from it.
type entitlement struct {
	serviceTruth
	service  string
	eligible map[string]fake.Instance
}

// entitlements counts the nodes that have been eligible for the whole span.
func (t *truth) entitlements(span time.Duration) (all []entitlement) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, service := range slices.Sorted(maps.Keys(t.services)) {
		e := entitlement{*t.services[service], service, map[string]fake.Instance{}}
		for name, node := range t.nodes {
			if pod := t.localPods[service]; e.needsPod.heldWithin(span) &&
				(pod.node != name || time.Since(pod.since) < span) {
				continue
			}
			// Edge nodes match every selector that the model uses.
			if !node.marked.heldWithin(span) && (strings.HasPrefix(name, "edge") || !e.selects.heldWithin(span)) {
				e.eligible[name] = node.instance
			}
		}
		all = append(all, e)
	}
	return all
}

func (m *model) noEligibleNodeLeaves(call fake.Call, write func() bool) error {
	if !write() || !strings.HasPrefix(call.Operation, "Deregister") {
		return nil
	}
	isLeft := func(l listener) bool { return l.registry == resourceOf(call) }
	for _, e := range m.truth.entitlements(inFlightFor) {
		for _, address := range targetsOf(call) {
			if m.truth.isReadyPodOf(e.service, address) &&
				slices.ContainsFunc(m.balancer(e.service).listeners, isLeft) {
				return fmt.Errorf("%s has lost the Ready pod at %s", e.service, address)
			}
		}
		for node, instance := range e.eligible {
			// A target group may stay when the node port changes, and the Ready nodes then move to that port.
			hasLost := func(l listener) bool {
				return isLeft(l) && (!e.classed || !isFlaky(node)) && !slices.Contains(l.targets.IDs(), instance.ID)
			}
			if slices.Contains(targetsOf(call), instance.ID) &&
				slices.ContainsFunc(m.balancer(e.service).listeners, hasLost) {
				return fmt.Errorf("%s has lost the eligible node %s", e.service, node)
			}
		}
	}
	return nil
}

func (m *model) noForeignGroupChanges(call fake.Call, write func() bool) error {
	if !write() || call.API != fake.EC2 {
		return nil
	}
	written := append([]string{resourceOf(call)}, field[[]string](call, "Resources")...)
	for _, want := range m.foreign {
		if !slices.Contains(written, want.ID) {
			continue
		}
		got, exists := m.aws.SecurityGroup(want.ID)
		if slices.Contains(m.pools, want.ID) {
			isAdded := func(rule fake.Rule) bool { return !slices.Contains(want.Rules, rule) }
			got.Rules = slices.DeleteFunc(got.Rules, isAdded)
		}
		if !exists || !slices.Equal(got.Rules, want.Rules) || !maps.Equal(got.Tags, want.Tags) {
			return fmt.Errorf("someone else's group was %+v and is %+v", want, got)
		}
	}
	return nil
}

// noServingRuleGoes objects when a revocation takes a listener's last way to an eligible node that is its target.
func (m *model) noServingRuleGoes(call fake.Call, write func() bool) error {
	group := resourceOf(call)
	if call.Operation != "RevokeSecurityGroupIngress" || !slices.Contains(m.pools, group) {
		write()
		return nil
	}
	before := m.aws.Rules(group)
	if !write() {
		return nil
	}
	after := m.aws.Rules(group)
	for _, e := range m.truth.entitlements(inFlightFor) {
		b := m.balancer(e.service)
		if e.mayLackRules && !b.classic {
			continue
		}
		for _, l := range b.listeners {
			if l.pods {
				l.nodePort = podPortOf(e.service)
			}
			if !b.reachesPort(before, l.nodePort) || b.reachesPort(after, l.nodePort) {
				continue
			}
			if pod := m.truth.servingPodBehind(e.service, l, group); pod != "" {
				return fmt.Errorf("port %d of %s has lost its way to %s", l.port, e.service, pod)
			}
			for node, instance := range e.eligible {
				if instance.SecurityGroupIDs[0] == group && slices.Contains(l.targets.IDs(), instance.ID) {
					return fmt.Errorf("port %d of %s has lost its way to %s", l.port, e.service, node)
				}
			}
		}
	}
	return nil
}

// reachesPort reports whether the rules admit any of its traffic to a port, by group or by address.
func (b balancer) reachesPort(rules []fake.Rule, port int32) bool {
	return slices.ContainsFunc(rules, func(rule fake.Rule) bool {
		byAddress := !b.classic && !strings.HasPrefix(rule.Peer, "sg-")
		return covers(rule, port) && (byAddress || slices.Contains(b.groups, rule.Peer))
	})
}
