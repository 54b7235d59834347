package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// hostileNames give resources the same names as the first Services do, but for the digest.
var hostileNames = []string{"a-", "b-"}

const (
	frameworkFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	foreignFinalizer   = "example.com/forever"
)

func (m *model) hostileService(name string) *v1.Service {
	stored, _ := m.api.Get(servicesResource, hostileNamespace, name) // It fails only for an absent one.
	service, _ := stored.(*v1.Service)
	return service
}

func (m *model) editHostile(name string, edit serviceEdit) {
	// The API server refuses some, as it would.
	_ = m.api.edit(servicesResource, hostileNamespace, name, func(o object) { edit(o.(*v1.Service)) })
}

// hostileStep writes what the role edit allows.
func (m *model) hostileStep() {
	name := pick(m.random, hostileNames...)
	switch roll := m.random.IntN(100); {
	case m.hostileService(name) == nil:
		m.say("hostile", name, "is made")
		kind := pick(m.random, asClassic, asNLB, asNLB, toPods, withClass)
		m.addService(name, inHostileNamespace, kind, ports(tcp(80, m.newNodePort())), m.hostileEdit(), m.hostileEdit())
	case roll < 25:
		m.say("hostile", name, "is deleted")
		m.must(m.api.remove(servicesResource, hostileNamespace, name))
	case roll < 35:
		m.addHostilePod(name)
	default:
		m.say("hostile", name, "is edited")
		m.editHostile(name, m.hostileEdit())
	}
}

func (m *model) hostileEdit() serviceEdit {
	victim := pick(m.random, serviceNames...)
	theirs := m.balancer(victim)
	names := append(slices.Sorted(maps.Keys(m.retained(namespace))), cmp.Or(theirs.name, "own-9"))
	name, group := pick(m.random, names...), pick(m.random, append(theirs.groups, m.foreign[0].ID)...)
	values := m.values()
	key := pick(m.random, slices.Sorted(maps.Keys(values))...)
	edits := map[string]serviceEdit{
		"a forged record": m.forgedRecord(victim),
		"a copy":          m.copyOf(victim),
		"its name":        annotate("name", name),
		"adoption":        annotate("adopt", name),
		"its group":       annotate(pick(m.random, "security-groups", "extra-security-groups"), group),
		"its tags": annotate("additional-resource-tags", "Name="+group+",kubernetes.io/service-name=default/"+victim+
			",cloud-provider-aws-elb/load-balancer="+name+",elbv2.k8s.aws/resource=backend-sg"),
		"a deletion policy": annotate("deletion-policy", pick(m.random, "retain", "retian")),
		"protection":        annotate("attributes", "deletion_protection.enabled=true"),
		"a replacement":     together(replaces, internal),
		"finalizers": withFinalizers(pick(m.random, nil, []string{frameworkFinalizer, foreignFinalizer},
			[]string{spec.ClassFinalizer}, []string{frameworkFinalizer, spec.LBCFinalizer})...),
		"another type": pick(m.random, asClusterIP, asLoadBalancer, annotate("type", "external")),
		"any value":    annotate(key, pick(m.random, values[key]...)),
	}
	what := pick(m.random, append(slices.Sorted(maps.Keys(edits)), "a forged record", "a forged record")...)
	m.say("  hostile edit:", what, "from", victim, name, group, key)
	m.mayHaveOrphans = m.mayHaveOrphans || what == "finalizers"
	return edits[what]
}

// forgedRecord names another Service's resources under every key that earlier releases acted on.
func (m *model) forgedRecord(victim string) serviceEdit {
	theirs, lb := m.balancer(victim), m.nlb(victim)
	keys := []string{
		"name:" + pick(m.random, theirs.name, "net", "no such/name"), "new-nlb:net=" + lb.ARN,
		"new-nlb:" + theirs.name + "=" + lb.ARN, "new-classic:" + theirs.name + "=" + theirs.name,
		"new-until:" + time.Now().Add(pick(m.random, time.Minute, 1000*time.Hour)).Format(time.RFC3339),
		"attribute:deletion_protection.enabled", "setting:backend-group", "setting:adopted-groups", "setting:class",
		"tag:kubernetes.io/service-name", "kind:NLB", "lineage:0=" + pick(m.random, "active", "unwanted"),
		"lineage:65535=" + pick(m.random, "active", "retiring", "successor"), "generation.65535/name:" + theirs.name,
	}
	for _, group := range lb.TargetGroups {
		keys = append(keys, "target-group:"+group.Name, "new-target-group:"+group.Name+"="+group.ARN)
	}
	for _, id := range theirs.groups {
		keys = append(keys, "new-security-group:k8s-elb-"+theirs.name+"="+id)
	}
	return withOldRecord(slices.DeleteFunc(keys, func(string) bool { return m.chance(0.3) })...)
}

// copyOf is kubectl get -o yaml, with the record in either form put where it can be written.
func (m *model) copyOf(victim string) serviceEdit {
	original := m.service(victim)
	if original == nil {
		return together()
	}
	old := withOldRecord("owned:test-cluster/"+m.balancerName(victim), "name:"+m.balancer(victim).name)
	asItIs := m.chance(0.5)
	return func(s *v1.Service) {
		s.Annotations = original.Annotations
		if old(s); asItIs {
			s.Annotations[oldRecordAnnotation] = record.Stored(original)
		}
	}
}

// addHostilePod adds one that waits at its gate for ever, with the labels of another namespace's.
func (m *model) addHostilePod(service string) {
	m.serial++
	m.say("hostile pod")
	m.editHostile(service, func(s *v1.Service) { s.Spec.Selector = map[string]string{"app": "lone"} })
	m.must(m.api.create(podsResource, &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: hostileNamespace, Name: fmt.Sprint("pod", m.serial),
			UID:    types.UID(fmt.Sprint("hostile", m.serial)),
			Labels: map[string]string{"app": pick(m.random, serviceNames...)},
		},
		Spec: v1.PodSpec{ReadinessGates: []v1.PodReadinessGate{{ConditionType: ourGate}}},
	}))
}

// noWriteCrossesNamespaces knows each resource by the namespace whose sync made it.
func (m *model) noWriteCrossesNamespaces(next fake.Interceptor) fake.Interceptor {
	var makers sync.Map
	return func(ctx context.Context, call fake.Call, proceed func() error) error {
		writer, _ := pprof.Label(ctx, "namespace")
		if !call.Write {
			return next(ctx, call, proceed)
		}
		return next(ctx, call, func() error {
			for _, name := range m.namesWrittenBy(call) {
				maker, isKnown := makers.Load(name)
				if slices.Contains(creations, call.Operation) && m.balancerNamed(name).name == "" {
					makers.Store(name, writer)
				} else if isKnown && maker != writer && !strings.HasPrefix(name, "k8s-nlb-backend") {
					m.violate(fmt.Sprintf("%s for %q is on %s, which is %s's", call.Operation, writer, name, maker))
				}
			}
			return proceed()
		})
	}
}

var creations = []string{"CreateLoadBalancer", "CreateTargetGroup", "CreateSecurityGroup"}

func (m *model) namesWrittenBy(call fake.Call) (names []string) {
	ids := slices.Concat([]string{resourceOf(call)}, field[[]string](call, "Resources"),
		field[[]string](call, "ResourceArns"), field[[]string](call, "LoadBalancerNames"))
	for _, id := range ids {
		switch parts := strings.Split(id, "/"); {
		case strings.HasPrefix(id, "sg-"):
			group, _ := m.aws.SecurityGroup(id)
			id = group.Name
		case strings.Contains(id, ":targetgroup/"):
			id = parts[1]
		case strings.HasPrefix(id, "arn:"):
			id = parts[2]
		}
		if id != "" {
			names = append(names, id)
		}
	}
	return names
}

// checkHostileHoldsNothing allows a node the longest deregistration delay. A hostile load balancer may also keep its
// last target, as any other does.
func (m *model) checkHostileHoldsNothing() {
	if !slices.ContainsFunc(hostileNames, func(name string) bool { return m.hostileService(name) != nil }) {
		return
	}
	m.addPod(pod{name: "lone", service: "lone", node: slices.Sorted(maps.Keys(m.instances))[0], gate: ourGate,
		address: "10.0.0.250"})
	m.within(5*time.Second, m.gateIs("lone", v1.ConditionTrue))
	m.awaitFor(time.Hour+settleLimit, func() error {
		for _, name := range m.nodes {
			node, _ := m.api.Get(nodesResource, "", name)
			for reason := range strings.SplitSeq(nodefilter.Drained(node.(*v1.Node)).Message, "; ") {
				if strings.Contains(reason, hostileNamespace+"/") && !strings.HasPrefix(reason, "kept by") {
					return fmt.Errorf("%s is held: %s", name, reason)
				}
			}
		}
		return nil
	})
}

// deleteHostile clears up as an operator would.
func (m *model) deleteHostile() {
	m.aws.AllowOnly()
	m.restart()
	for _, name := range hostileNames {
		if m.hostileService(name) == nil {
			continue
		}
		m.editHostile(name, func(s *v1.Service) {
			delete(s.Annotations, annotationPrefix+"deletion-policy")
			delete(s.Annotations, annotationPrefix+"attributes")
		})
		_ = m.api.remove(servicesResource, hostileNamespace, name) // It may have gone meanwhile.
		m.await(func() error {
			if service := m.hostileService(name); service != nil && m.mayHaveOrphans {
				m.editHostile(name, withFinalizers())
			}
			return m.hostileIsGone(name)()
		})
	}
}

// deleteOrphans is for what a Service leaves that has thrown away its own finalizer.
func (m *model) deleteOrphans() {
	m.process.kill()
	for name, lb := range m.aws.Snapshot().NLBs {
		if strings.HasPrefix(lb.Tags[awsapi.ServiceNameTag], hostileNamespace+"/") {
			m.aws.EditNLB(name, func(lb *fake.NLB) { lb.Attributes["deletion_protection.enabled"] = "false" })
		}
	}
	if len(m.nodes) == 0 {
		m.addRandomNode()
	}
	ctx := context.Background()
	for range 3 {
		m.sleep(2 * time.Minute)
		orphans, err := inspect.Orphans(ctx, m.view())
		m.must(err)
		for _, orphan := range orphans {
			m.must(errorIf(strings.HasPrefix(orphan.MadeFor, namespace+"/"), "%+v is left", orphan))
			if orphan.MadeFor != foreignNLB {
				// What is still in use goes in a later round.
				_, err := inspect.DeleteOrphan(ctx, m.view(), m.aws.Clients().Write, orphan)
				m.say("delete the orphan", orphan.Kind, orphan.Name, err)
			}
		}
	}
}
