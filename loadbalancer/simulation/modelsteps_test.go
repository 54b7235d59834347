package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

const (
	certA = "arn:aws:acm:us-east-1:123456789012:certificate/a"
	certB = "arn:aws:acm:us-east-1:123456789012:certificate/b"
	certC = "arn:aws:acm:us-east-1:123456789012:certificate/c"
)

// refusedAttribute is a key that AWS does not know.
const refusedAttribute = "no.such.key"

var serviceNames = []string{"a", "b", "c"}

// step is one thing that happens in a history.
func (m *model) step() {
	m.sleep(pick(m.random, 0, 0, 100*time.Millisecond, time.Second))
	if service := m.service(pick(m.random, serviceNames...)); service != nil {
		m.copies = append(m.copies, service)
	}
	switch roll := m.random.IntN(132) - 32; {
	case roll < -20:
		m.bindingStep()
	case roll < -6:
		m.hostileStep()
	case roll < 0:
		m.recordStep()
	case roll < 60:
		m.serviceStep(pick(m.random, serviceNames...))
	case roll < 66:
		m.podStep()
	case roll < 76:
		m.nodeStep()
	case roll < 81:
		if m.config.LoadBalancer.Profile == cloudconfig.ProfileCompatible && m.chance(0.5) {
			m.say("the load balancers are inherited from now on")
			m.config.LoadBalancer.Profile = cloudconfig.ProfileUnset
		}
		m.restart()
	case roll < 88:
		share := pick(m.random, 0, 0, 0.05, 0.2)
		m.say("share of faults", share)
		m.faults.setShare(share)
	case roll < 91:
		var denied []string
		for range pick(m.random, 0, 1, 3) {
			denied = append(denied, pick(m.random, deniable...))
		}
		m.say("IAM denies", denied)
		m.aws.Deny(denied...)
	default:
		m.sleep(pick(m.random, time.Second, 3*time.Second, 10*time.Second, 10*time.Second, time.Minute, 6*time.Minute))
	}
}

func (m *model) serviceStep(name string) {
	service := m.service(name)
	switch roll := m.random.IntN(100); {
	case service == nil:
		m.addRandomService(name)
	case roll < 45 || service.DeletionTimestamp != nil:
		m.sleep(pick(m.random, 0, time.Second, readLag))
	case roll < 55:
		m.delete(name)
	default:
		m.edit(name, m.randomEdit(name))
	}
}

func (m *model) addRandomService(name string) {
	kind := pick(m.random, "", "nlb", "nlb")
	ipFamilies := pick(m.random, []v1.IPFamily{v1.IPv4Protocol, v1.IPv6Protocol}, nil, nil)
	m.say("  type of", name, kind, ipFamilies)
	edits := []serviceEdit{families(ipFamilies...), ports(tcp(80, m.newNodePort()))}
	if kind != "" {
		edits = append(edits, asNLB)
	}
	if !m.incumbent && kind != "" {
		targets, class, ownName := m.chance(0.4), m.chance(0.3), m.chance(0.2)
		m.say("  pods, a class, a name:", targets, class, ownName)
		if targets {
			edits = append(edits, toPods)
		}
		if class {
			edits = append(edits, withClass)
		}
		if ownName {
			edits = append(edits, annotate("name", fmt.Sprint("own-", m.serial)))
		}
	}
	for range m.random.IntN(4) {
		edits = append(edits, m.randomEdit(name))
	}
	if m.chance(0.4) {
		m.say("  replaces")
		edits = append(edits, replaces, annotate("replacement-overlap", "2m"))
	}
	if !m.incumbent && m.chance(0.3) {
		m.say("  retains")
		edits = append(edits, retains)
	}
	m.addService(name, append(edits, m.mayAdopt(), m.truth.noteService)...)
}

func (m *model) edit(name string, edit serviceEdit) { m.editService(name, edit, m.truth.noteService) }

func (m *model) delete(name string) {
	m.truth.dropService(name)
	m.deleteService(name)
}

func (m *model) newNodePort() int32 {
	m.nodePort++
	return m.nodePort
}

// values are those that histories give each annotation. Those that end in "bad" are invalid.
func (m *model) values() map[string][]string {
	public := m.aws.PublicSubnets
	return map[string][]string{
		"additional-resource-tags": {"a=1", "a=2,b=3"},
		"alpn-policy":              {"HTTP2Only"},
		"attributes": {"zonal_shift.config.enabled=true",
			refusedAttribute + "=1,zonal_shift.config.enabled=true"},
		"backend-protocol":                         {"ssl", "http"},
		"connection-draining-enabled":              {"true"},
		"cross-zone-load-balancing-enabled":        {"true", "bad"},
		"disable-nlb-sg":                           {"true"},
		"extra-security-groups":                    {m.foreign[1].ID},
		"healthcheck-interval":                     {"15", "20"},
		"healthcheck-port":                         {"10256", "9000"},
		"healthcheck-protocol":                     {"http"},
		"healthcheck-success-codes":                {"200"},
		"inbound-sg-rules-on-private-link-traffic": {"off"},
		"internal":                                 {"true"},
		"ip-address-type":                          {"dualstack", "ipv4"},
		"listener-attributes.TCP-80":               {"tcp.idle_timeout.seconds=600"},
		"manage-backend-security-group-rules":      {"true", "false"},
		"nlb-target-type":                          {"ip", "instance"},
		"profile":                                  {"full", "compatible"},
		"proxy-protocol":                           {"*"},
		"proxy-protocol-per-target-group":          {"443"},
		"security-group-prefix-lists":              {"pl-1"},
		"security-groups":                          {m.foreign[0].ID, m.foreign[1].ID},
		"ssl-cert":                                 {certA, certB, certA + "," + certB, certB + "," + certC},
		"ssl-negotiation-policy":                   {"ELBSecurityPolicy-TLS-1-2-2017-01"},
		"subnets":                                  {public[0] + "," + public[1], public[2], "bad"},
		"target-group-attributes.80":               {"preserve_client_ip.enabled=false"},
		"target-node-selector":                     {"pool=edge", "pool in (edge, bad"},
		"type":                                     {"nlb"},

		"target-group-attributes": {"preserve_client_ip.enabled=true", "deregistration_delay.timeout_seconds=30",
			refusedAttribute + "=1"},
	}
}

func (m *model) randomEdit(name string) serviceEdit {
	switch roll := m.random.IntN(100); {
	case roll < 22:
		return m.editPortsAtRandom
	case roll < 32:
		cidrs := pick(m.random, nil, []string{office}, []string{office, partner, "2001:db8::/32"})
		m.say("  sources of", name, cidrs)
		return sources(cidrs...)
	case roll < 34:
		affinity := pick(m.random, v1.ServiceAffinityNone, v1.ServiceAffinityClientIP)
		m.say("  affinity of", name, affinity)
		return sessionAffinity(affinity)
	case roll >= 90:
		edit := pick(m.random, 0, 1, 2, 3)
		m.say("  NLB, Classic, internal or public:", name, edit)
		return []serviceEdit{asNLB, asClassic, internal, unannotate("internal")}[edit]
	case roll < 40:
		port, node := pick(m.random, 0, m.newNodePort()), pick(m.random, append([]string{"none"}, m.nodes...)...)
		m.say("  health port of", name, port, "and its pod on", node)
		m.truth.placeLocalPod(name, node)
		m.placeEndpoint(name, node)
		return local(port)
	}
	values := m.values()
	key := pick(m.random, slices.Sorted(maps.Keys(values))...)
	if m.chance(0.3) {
		m.say("  remove", key, "of", name)
		return unannotate(key)
	}
	value := pick(m.random, values[key]...)
	m.say("  set", key, "of", name, "to", value)
	return annotate(key, value)
}

func (m *model) editPortsAtRandom(s *v1.Service) {
	list := slices.DeleteFunc(s.Spec.Ports, func(v1.ServicePort) bool { return m.chance(0.4) })
	port := pick[int32](m.random, 80, 443, 53)
	if !slices.ContainsFunc(list, func(p v1.ServicePort) bool { return p.Port == port }) {
		added := pick(m.random, tcp, tcp, udp)(port, m.newNodePort())
		if list = append(list, added); added.Protocol == v1.ProtocolUDP && m.chance(0.5) {
			list = append(list, tcp(port, added.NodePort))
		}
	}
	s.Spec.Ports = list
	words := []any{"  ports of", s.Name}
	for _, p := range list {
		words = append(words, fmt.Sprint(p.Name, ":", p.NodePort))
	}
	m.say(words...)
}

func (m *model) addRandomNode() {
	pool := pick(m.random, "edge", "plain")
	name := fmt.Sprint(pool, len(m.instances), pick(m.random, "", "", "-flaky"))
	m.addNodeIn(name, pick(m.random, m.aws.Zones...), pick(m.random, m.pools...), label("pool", pool))
	m.nodes = append(m.nodes, name)
	m.truth.addNode(name, m.instances[name])
}

func isFlaky(node string) bool { return strings.HasSuffix(node, "-flaky") }

func (m *model) nodeStep() {
	if m.chance(0.3) || len(m.nodes) == 0 {
		m.addRandomNode()
		return
	}
	const controlPlaneRole = "node-role.kubernetes.io/control-plane"
	name := pick(m.random, m.nodes...)
	what := pick(m.random, "remove", "exclude", "taint", "control plane", "unmark", "readiness", "readiness")
	m.say("node", name, what)
	switch what {
	case "remove":
		m.truth.markNode(name, true)
		m.nodes = slices.DeleteFunc(m.nodes, func(node string) bool { return node == name })
		m.deleteNode(name)
		m.aws.SetInstanceState(m.instances[name].ID, "terminated")
	case "unmark":
		m.truth.markNode(name, false)
		m.editNode(name, func(n *v1.Node) {
			n.Spec.Taints = nil
			delete(n.Labels, v1.LabelNodeExcludeBalancers)
			delete(n.Labels, controlPlaneRole)
		})
	case "readiness":
		// Readiness leaves a node eligible to stay, though not to join.
		if isFlaky(name) {
			m.editNode(name, ready(pick(m.random, v1.ConditionTrue, v1.ConditionFalse, v1.ConditionUnknown)))
		}
	default:
		m.truth.markNode(name, true)
		m.editNode(name, map[string]nodeEdit{
			"exclude":       excluded,
			"taint":         taint(pick(m.random, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")),
			"control plane": label(controlPlaneRole, ""),
		}[what])
	}
}
