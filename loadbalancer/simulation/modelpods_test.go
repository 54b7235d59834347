package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

type podTruth struct{ name, service, group string }

func (t *truth) setPod(address string, pod podTruth) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pods[address] = pod
}

func (t *truth) isReadyPodOf(service, address string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pods[address].service == service
}

// servingPodBehind returns a Ready pod in the security group that is a target of the listener, or "".
func (t *truth) servingPodBehind(service string, l listener, group string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, address := range l.targets.IDs() {
		if pod := t.pods[address]; pod.service == service && pod.group == group {
			return pod.name
		}
	}
	return ""
}

// podPortOf gives each Service's pods a port of their own, and so rules of their own.
func podPortOf(service string) int32 { return podPort + int32(slices.Index(serviceNames, service)) }

// podStep adds a pod, with an interface of its own so that it outlives its node, or takes one away.
func (m *model) podStep() {
	if names := slices.Sorted(maps.Keys(m.pods)); len(names) > 0 && m.chance(0.35) {
		name := pick(m.random, names...)
		m.truth.setPod(m.pods[name].address, podTruth{})
		m.editPod(name, terminating)
		m.sleep(pick(m.random, 0, time.Second))
		m.deletePod(name)
		return
	}
	p := pod{
		name: fmt.Sprint("pod", m.serial), service: pick(m.random, serviceNames...), group: pick(m.random, m.pools...),
		node: pick(m.random, slices.Sorted(maps.Keys(m.instances))...),
	}
	p.port = podPortOf(p.service)
	known := podTruth{p.name, p.service, p.group}
	if m.incumbent {
		known.group = ""
	}
	m.truth.setPod(m.addPod(p), known)
}

func (m *model) rightPods(e entitlement, b balancer) error {
	for _, l := range b.listeners {
		var want []string
		for _, p := range m.pods {
			if p.service != e.service || l.ipv6 {
				continue
			}
			// The incumbent's policy hides the pods' network interfaces.
			if want = append(want, p.address); !e.mayLackRules && !m.incumbent &&
				!b.reachesPort(m.aws.Rules(p.group), cmp.Or(p.port, podPort)) {
				return fmt.Errorf("%s has no way to %s", e.service, p.name)
			}
		}
		if slices.Sort(want); !slices.Equal(l.targets.IDs(), want) {
			return fmt.Errorf("port %d of %s has %v, want %v", l.port, e.service, l.targets.IDs(), want)
		}
	}
	return nil
}
