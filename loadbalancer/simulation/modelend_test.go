package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// settleLimit allows for a hang, the longest backoff, a remembered denial and a drift interval, one after another.
const settleLimit = 40 * time.Minute

func (m *model) await(holds condition) { m.awaitFor(settleLimit, holds) }

// awaitFor looks ever more rarely, since looking costs more than waiting does.
func (m *model) awaitFor(limit time.Duration, holds condition) {
	start := time.Now()
	for err := holds(); err != nil; err = holds() {
		if time.Since(start) > limit {
			m.fatalf("after %v, %v", limit, err)
		}
		m.sleep(max(readLag+time.Second, time.Since(start)/2))
	}
}

func (m *model) checkConverges() {
	m.say("-- converging")
	m.faults.setShare(0)
	if m.killsAfterEachWrite.Swap(false) {
		m.restart()
	}
	m.aws.Deny()
	m.sleep(readLag)
	for since, mended := time.Now(), true; mended; since = time.Now() {
		m.await(func() error {
			previews, err := m.freshPreviews()
			if err != nil {
				return err
			}
			if mended = m.mendRefused(previews, since); mended {
				return nil
			}
			return m.settled(previews)
		})
		m.sleep(time.Second)
	}
}

// freshPreviews fails while a read may still trail a write.
func (m *model) freshPreviews() ([]preview, error) {
	m.sleep(time.Until(m.lastWritten().Add(readLag)))
	if time.Since(m.lastWritten()) < readLag {
		m.sleep(time.Until(m.lastWritten().Add(readLag)))
	}
	if time.Since(m.lastWritten()) < readLag {
		return nil, errors.New("the controller keeps writing")
	}
	isHostile := func(p preview) bool { return strings.HasPrefix(p.Service, hostileNamespace+"/") }
	return slices.DeleteFunc(m.previews(), isHostile), nil
}

func serviceOf(p preview) string { return strings.TrimPrefix(p.Service, namespace+"/") }

// mendRefused undoes edits that are refused, as their author would, and reports whether there were any.
func (m *model) mendRefused(previews []preview, since time.Time) (mended bool) {
	for _, p := range previews {
		service, last := m.service(serviceOf(p)), m.lastEnsure(serviceOf(p))
		// A preview does not know that the incumbent's policy will deny a step that the sync cannot do without.
		denied := awsapi.IsDenied(last.err) && !last.began.Before(since)
		if service == nil || service.DeletionTimestamp != nil || p.Error == "" && !denied {
			continue
		}
		for i, mend := range m.mends(service.Name) {
			edited := service.DeepCopy()
			if mend(edited); !equality.Semantic.DeepEqual(edited, service) {
				m.say("  mend", i, "of", service.Name, "for", p.Error, last.err)
				m.edit(service.Name, mend)
				mended = true
				break
			}
		}
	}
	return mended
}

// mends returns the edits to try, in order.
func (m *model) mends(name string) []serviceEdit {
	b := m.balancer(name)
	mends := []serviceEdit{
		func(s *v1.Service) {
			maps.DeleteFunc(s.Annotations, func(_, value string) bool { return strings.HasSuffix(value, "bad") })
		},
		func(s *v1.Service) {
			if b.classic {
				asClassic(s)
			} else if b.name != "" {
				asNLB(s)
			}
		},
		func(s *v1.Service) {
			if s.Spec.SessionAffinity == v1.ServiceAffinityClientIP {
				s.Spec.SessionAffinity = v1.ServiceAffinityNone
			}
		},
	}
	for _, key := range []string{
		"disable-nlb-sg", "security-group-prefix-lists", "extra-security-groups", "proxy-protocol",
		"proxy-protocol-per-target-group", "target-group-attributes", "target-group-attributes.80", "ssl-cert",
		"security-groups", "name", "nlb-target-type", "adopt", "internal", "scheme",
	} {
		mends = append(mends, unannotate(key))
	}
	onePort := ports(tcp(80, 32000+int32(slices.Index(serviceNames, name))))
	livePublic := func(s *v1.Service) {
		if m.nlb(name).Scheme == "internet-facing" && s.Spec.LoadBalancerClass != nil {
			annotate("scheme", "internet-facing")(s)
		}
	}
	liveAddressType := annotate("ip-address-type", string(m.nlb(name).IPAddressType))
	return append(mends, onePort, families(), liveAddressType, sources(), fullProfile, livePublic, replaces)
}

// settled returns what is still to be done for any Service.
func (m *model) settled(previews []preview) error {
	for _, p := range previews {
		name := serviceOf(p)
		if service := m.service(name); service == nil || service.DeletionTimestamp != nil {
			return fmt.Errorf("%s is still being deleted: %+v", name, p)
		}
		if p.Error != "" {
			return fmt.Errorf("%s is refused: %s", name, p.Error)
		}
		said := fmt.Sprint(m.lastEnsure(name).err)
		if steps := m.pending(p); len(steps) > 0 {
			return fmt.Errorf("the plan of %s still has %+v; its last sync said %s", name, steps, said)
		}
		if err := m.hasHostname(name)(); err != nil {
			return fmt.Errorf("%w; its last sync said %s", err, said)
		}
	}
	return cmp.Or(m.rightTargets(), m.rightBoundTargets())
}

func (m *model) rightTargets() error {
	for _, e := range m.truth.entitlements(0) {
		b := m.balancer(e.service)
		// It has listeners of both types while a port waits for a healthy target of the new one.
		toPods := b
		toPods.listeners = slices.DeleteFunc(slices.Clone(b.listeners), func(l listener) bool { return !l.pods })
		b.listeners = slices.DeleteFunc(b.listeners, func(l listener) bool { return l.pods })
		if err := m.rightPods(e, toPods); err != nil {
			return err
		}
		for node, instance := range m.instances {
			registered := len(b.registeredPorts(instance.ID))
			if _, eligible := e.eligible[node]; eligible && !isFlaky(node) && registered < len(b.listeners) {
				return fmt.Errorf("the eligible node %s is no target of %s", node, e.service)
			} else if !eligible && registered > 0 && m.isGoneOrExcluded(node) {
				return fmt.Errorf("%s is gone or excluded, and still a target of %s", node, e.service)
			}
		}
	}
	return nil
}

func (m *model) isGoneOrExcluded(node string) bool {
	stored, err := m.api.Get(nodesResource, "", node)
	return err != nil || stored.(*v1.Node).Labels[v1.LabelNodeExcludeBalancers] == "true"
}

// pending returns the steps that nothing excuses.
func (m *model) pending(p preview) []step {
	p.Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(s step) bool {
		// A successor without a healthy target waits for good.
		return (len(s.Changes) == 1 && changes(s, refusedAttribute)) || (s.Action == "publish" && !m.successorServes(p))
	})
	if !m.incumbent {
		return p.Steps
	}
	b := m.balancer(serviceOf(p))
	// Rules may have to stay for as long as a setting that they serve cannot be changed.
	rulesWait := slices.ContainsFunc(p.Steps, func(s step) bool { return !b.classic && changesTraffic(s) })
	return slices.DeleteFunc(slices.Clone(p.Steps), func(s step) bool {
		if s.Action == "revoke" {
			// This policy hides a Classic load balancer's draining, so rules wait for the longest there can be.
			return rulesWait || b.classic && m.isOnGroupWithoutTargets(s, b)
		}
		return incumbentDenies(s, b)
	})
}

func (m *model) isOnGroupWithoutTargets(s step, b balancer) bool {
	isOn := func(group string) bool { return strings.HasSuffix(s.Resource, group) }
	for _, instance := range m.instances {
		if isOn(instance.SecurityGroupIDs[0]) && len(b.registeredPorts(instance.ID)) > 0 {
			return false
		}
	}
	return slices.ContainsFunc(m.pools, isOn)
}

func changes(s step, fields ...string) bool {
	for _, change := range s.Changes {
		if slices.Contains(fields, change.Field) {
			return true
		}
	}
	return false
}

func changesTraffic(s step) bool {
	return changes(s, "subnet", "address type", "IPv6 source NAT", "preserve_client_ip.enabled")
}

// incumbentDenies knows a step by its wording, as a preview names no IAM action.
func incumbentDenies(s step, b balancer) bool {
	switch {
	case s.Action != "update":
		return false
	case strings.HasPrefix(s.Resource, "tags of "):
		for _, change := range s.Changes {
			// Tags may be added, but not removed.
			if change.New != "" {
				return false
			}
		}
		return true
	}
	ofListenerOrGroup := changes(s, "SNI certificate") || strings.HasPrefix(s.Resource, "attributes of ")
	return !b.classic && (changesTraffic(s) || ofListenerOrGroup)
}

func (m *model) checkLeavesNothing() {
	m.say("-- deleting")
	m.deleteBindings()
	for _, name := range serviceNames {
		if m.service(name) == nil {
			continue
		}
		m.delete(name)
		m.await(func() error { return errorIf(m.service(name) != nil, "%s is still being deleted", name) })
		if len(m.truth.entitlements(0)) > 0 {
			m.await(m.othersStaySettled)
		}
	}
	m.deleteHostile()
	m.deleteRetained(namespace)
	m.deleteRetained(hostileNamespace)
	if m.mayHaveOrphans {
		m.deleteOrphans()
	}
	m.want(m.accountIsAs(m.before))
}

// othersStaySettled lets cleanup follow a deletion, but fails at once if another Service has lost something.
func (m *model) othersStaySettled() error {
	previews, err := m.freshPreviews()
	if err != nil {
		return err
	}
	for _, p := range previews {
		for _, s := range m.pending(p) {
			if s.Action == "create" || s.Action == "authorize" {
				m.fatalf("a deletion took what %s needs: %+v", p.Service, s)
			}
		}
	}
	return m.settled(previews)
}
