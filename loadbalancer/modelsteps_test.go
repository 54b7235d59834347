package loadbalancer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// step is one thing that happens in a history.
func (m *model) step() {
	m.clock.Step(pick(m, 0, 0, 100*time.Millisecond, time.Second))
	switch roll := m.random.IntN(100); {
	case roll < 62:
		m.syncing = pick(m, "a", "b", "c")
		m.serviceStep(m.syncing)
	case roll < 78:
		m.nodeStep()
	case roll < 83:
		m.say("restart")
		m.restartNow()
	case roll < 90:
		m.failures = pick(m, 0, 0, 0.05, 0.2)
		m.say("failures", m.failures)
	default:
		wait := pick(m, time.Second, 3*time.Second, 10*time.Second, 6*time.Minute)
		m.say("wait", wait)
		m.clock.Step(wait)
	}
}

func (m *model) serviceStep(name string) {
	if !slices.Contains(m.serviceNames(), name) {
		m.say("create", name)
		m.addService(name, pick(m, asClassic, asNLB, asNLB), pick(m, dualStack, families(), families()))
		for range m.random.IntN(4) {
			m.editService(name, m.randomEdit(name))
		}
	}
	service := m.service(name)
	switch roll := m.random.IntN(100); {
	case roll < 25:
		m.say("update", name, m.update(name))
	case roll < 32:
		m.say("own sync", name, m.manager.syncAgain(m.ctx, m.manager.entryOf(service), service))
	case roll < 42 || service.DeletionTimestamp != nil:
		m.say("delete", name, m.tryDelete(name))
		if !slices.Contains(m.serviceNames(), name) {
			// The framework's update can arrive after the deletion, with an old copy.
			equal(m.harness, "writes of a late update", m.writesOf(func() { _ = m.manager.UpdateLoadBalancer(m.ctx, "", service, nil) }), nil)
		}
	case roll < 50:
		m.editService(name, m.randomEdit(name))
	case roll < 85:
		m.editService(name, m.randomEdit(name))
		fallthrough
	default:
		m.say("ensure", name, m.ensure(name))
	}
}

// modelValues are the values that histories give each annotation. Those with "bad" in them are invalid.
func (m *model) modelValues() map[string][]string {
	public := m.aws.PublicSubnets
	return map[string][]string{
		"ip-address-type": {"dualstack", "ipv4"}, "disable-nlb-sg": {"true"}, "manage-backend-security-group-rules": {"true", "false"},
		"security-group-prefix-lists": {"pl-1"}, "inbound-sg-rules-on-private-link-traffic": {"off"}, "alpn-policy": {"HTTP2Only"},
		"attributes": {"zonal_shift.config.enabled=true"}, "listener-attributes.TCP-80": {"tcp.idle_timeout.seconds=600"},
		"target-group-attributes.80": {"preserve_client_ip.enabled=false"}, "proxy-protocol-per-target-group": {"443"}, "healthcheck-success-codes": {"200"},
		"type": {"nlb"}, "profile": {"full", "compatible"}, "internal": {"true"},
		"subnets":                           {public[0] + "," + public[1], public[2], "bad"},
		"security-groups":                   {m.foreign[0].ID, m.foreign[1].ID},
		"extra-security-groups":             {m.foreign[1].ID},
		"target-node-selector":              {"pool=edge", "pool in (edge, bad"},
		"additional-resource-tags":          {"a=1", "a=2,b=3"},
		"ssl-cert":                          {certA, certB, certA + "," + certB, certB + "," + certC},
		"ssl-negotiation-policy":            {tls12},
		"backend-protocol":                  {"ssl", "http"},
		"proxy-protocol":                    {"*"},
		"cross-zone-load-balancing-enabled": {"true", "bad"},
		"healthcheck-interval":              {"15", "20"},
		"healthcheck-protocol":              {"http"},
		"healthcheck-port":                  {"10256", "9000"},
		"target-group-attributes":           {"preserve_client_ip.enabled=true", "deregistration_delay.timeout_seconds=30"},
	}
}

func (m *model) randomEdit(name string) serviceEdit {
	nodePort := func() int32 { m.nodePort++; return m.nodePort }
	switch roll := m.random.IntN(100); {
	case roll < 22:
		list := slices.DeleteFunc(slices.Clone(m.service(name).Spec.Ports), func(v1.ServicePort) bool { return m.chance(0.4) })
		if port := pick[int32](m, 80, 443, 53); !slices.ContainsFunc(list, func(p v1.ServicePort) bool { return p.Port == port }) {
			list = append(list, pick(m, tcp, tcp, udp)(port, nodePort()))
			if last := list[len(list)-1]; last.Protocol == v1.ProtocolUDP && m.chance(0.5) {
				list = append(list, tcp(port, last.NodePort))
			}
		}
		m.say("  ports of", name, fmt.Sprintf("%+v", list))
		return ports(list...)
	case roll < 32:
		cidrs := pick(m, nil, []string{"192.0.2.0/24"}, []string{"192.0.2.0/24", "198.51.100.0/24", "2001:db8::/32"})
		m.say("  sources of", name, cidrs)
		return sources(cidrs...)
	case roll < 34:
		affinity := pick(m, v1.ServiceAffinityNone, v1.ServiceAffinityClientIP)
		m.say("  affinity of", name, affinity)
		return sessionAffinity(affinity)
	case roll < 40:
		port := pick(m, 0, nodePort())
		m.say("  health port of", name, port)
		m.endpoints[name] = sets.New(pick(m, append(m.nodeNames(), "none")...))
		return local(port)
	}
	values := m.modelValues()
	key := pick(m, slices.Sorted(maps.Keys(values))...)
	if m.chance(0.3) {
		m.say("  remove", key, "of", name)
		return unannotate(key)
	}
	value := pick(m, values[key]...)
	m.say("  set", key, "of", name, "to", value)
	return annotate(key, value)
}

// mend undoes the edits that are refused, as their author would, and leaves the rest.
func (m *model) mend(name string) {
	_, isClassic := m.aws.Classic(m.balancerName(name))
	network, isNetwork := m.aws.NLB(m.balancerName(name))
	mends := []serviceEdit{
		func(s *v1.Service) {
			maps.DeleteFunc(s.Annotations, func(_, value string) bool { return strings.HasSuffix(value, "bad") })
		},
		func(s *v1.Service) {
			if isClassic {
				asClassic(s)
			} else if isNetwork {
				asNLB(s)
			}
		},
		sessionAffinity(v1.ServiceAffinityNone),
	}
	for _, key := range []string{
		"disable-nlb-sg", "security-group-prefix-lists", "extra-security-groups", "proxy-protocol", "proxy-protocol-per-target-group",
		"target-group-attributes", "target-group-attributes.80", "ssl-cert",
	} {
		mends = append(mends, unannotate(key))
	}
	mends = append(mends, ports(tcp(80, m.nodePort+1)), families(), annotate("ip-address-type", string(network.IPAddressType)), fullProfile)
	m.nodePort++
	for _, mend := range mends {
		err := m.ensure(name)
		if m.say("ensure", name, err); err == nil {
			return
		}
		if code := awsapi.Code(err); code != "" && !awsapi.IsDenied(err) {
			m.Fatalf("AWS refused what the controller sent: %v", err)
		}
		m.editService(name, mend)
		m.calm()
	}
}

func (m *model) addRandomNode() {
	name := fmt.Sprint(pick(m, "edge", "plain"), len(m.instances), pick(m, "", "", "-flaky"))
	pool := pick(m, m.pools...)
	m.say("add node", name, "in", pool)
	instance := m.aws.AddInstance(pick(m, m.aws.Zones...), func(in *fake.Instance) { in.SecurityGroupIDs = []string{pool} })
	m.addNodeOn(instance, name, label("pool", name[:4]))
}

func (m *model) nodeStep() {
	if m.chance(0.3) || len(m.nodeNames()) == 0 {
		m.addRandomNode()
		return
	}
	name := pick(m, m.nodeNames()...)
	what := pick(m, "remove", "exclude", "taint", "control plane", "unmark", "readiness", "readiness")
	m.say("node", name, what)
	switch what {
	case "remove":
		m.removeNode(name)
		m.aws.SetInstanceState(m.instances[name], "terminated")
	case "unmark":
		delete(m.marked, name)
		m.editNode(name, func(n *v1.Node) { n.Spec.Taints, n.Labels = nil, map[string]string{"pool": n.Labels["pool"]} })
	case "readiness":
		// Readiness leaves a node eligible to stay, though not to join.
		if strings.HasSuffix(name, "-flaky") {
			m.editNode(name, ready(pick(m, v1.ConditionTrue, v1.ConditionFalse, v1.ConditionUnknown)))
		}
	default:
		m.marked[name] = true
		m.editNode(name, map[string]nodeEdit{"exclude": excluded, "taint": departing, "control plane": label(controlPlaneRole, "")}[what])
	}
}
