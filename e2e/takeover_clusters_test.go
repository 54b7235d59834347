package e2e

import (
	"crypto/sha256"
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// cluster is a cloud config and the Services under it. After changing one, record its tape again.
type cluster struct {
	id, config string
	services   func(*site)
}

var clusters = []cluster{
	{id: "plain", services: func(s *site) { s.addCommon(); s.addClassics(); s.addNLBs() }},
	{id: "managed", services: func(s *site) { s.addCommon(); s.addManaged() }, config: `
KubernetesClusterTag = managed
NLBSecurityGroupMode = Managed
ClusterServiceLoadBalancerHealthProbeMode = Shared
`},
}

const (
	edgePool           = "pool=edge"
	renewedCertificate = "arn:aws:iam::123456789012:server-certificate/renewed"
	// looseType is a Service that the incumbent reads as Classic.
	looseType = "loose-type"
)

var (
	set         = lab.Annotate
	certificate = set("ssl-cert", "arn:aws:iam::123456789012:server-certificate/web")
	webPorts    = lab.Ports(v1.ProtocolTCP, 80, 443)
)

// addBoth adds a Classic Service and an NLB one.
func (s *site) addBoth(name string, edits ...lab.ServiceEdit) {
	s.add("clb-"+name, edits...)
	s.add("nlb-"+name, append(edits, lab.AsNLB)...)
}

func (s *site) addCommon() {
	s.addBoth("default")
	s.addBoth("local", lab.Local, set("target-node-labels", edgePool),
		set("additional-resource-tags", "team=net,empty="))
	s.addBoth("private", webPorts, set("internal", "true"), lab.SourceRanges("10.0.0.0/8", "192.0.2.0/24"),
		set("healthcheck-protocol", "HTTP"), set("healthcheck-port", "8081"), set("healthcheck-path", "/ready"),
		set("healthcheck-interval", "20"), set("healthcheck-timeout", "7"),
		set("healthcheck-healthy-threshold", "4"), set("healthcheck-unhealthy-threshold", "5"))
	s.add("nlb-udp", lab.AsNLB, lab.Ports(v1.ProtocolUDP, 53))
}

func (s *site) addClassics() {
	s.add("clb-https", webPorts, certificate, set("ssl-ports", "443"), set("backend-protocol", "http"),
		set("ssl-negotiation-policy", "ELBSecurityPolicy-TLS-1-2-2017-01"),
		set("extra-security-groups", s.names["extra-group"]))
	s.add("clb-ssl", certificate, set("backend-protocol", "ssl"), set("proxy-protocol", "*"),
		set("security-groups", s.names["own-group"]))
	s.add("clb-logged", set("subnets", s.PublicSubnets[1].ID), set("cross-zone-load-balancing-enabled", "true"),
		set("access-log-enabled", "true"),
		set("access-log-s3-bucket-name", "logs"), set("access-log-s3-bucket-prefix", "clb"),
		set("access-log-emit-interval", "5"), set("connection-idle-timeout", "120"),
		set("connection-draining-enabled", "true"), set("connection-draining-timeout", "45"))
	s.add(looseType, set("type", "NLB"))
}

func (s *site) addNLBs() {
	s.add("nlb-tls", lab.AsNLB, webPorts, certificate, set("ssl-ports", "443"), set("backend-protocol", "ssl"),
		set("ssl-negotiation-policy", "ELBSecurityPolicy-TLS13-1-2-2021-06"),
		set("target-group-attributes", "preserve_client_ip.enabled=false,proxy_protocol_v2.enabled=true"))
	s.add("nlb-pinned", lab.AsNLB, set("subnets", s.PublicSubnets[0].ID+","+s.PublicSubnets[1].ID),
		set("eip-allocations", "eipalloc-0000000000000000a,eipalloc-0000000000000000b"),
		set("cross-zone-load-balancing-enabled", "true"),
		set("access-log-enabled", "true"),
		set("access-log-s3-bucket-name", "logs"), set("access-log-s3-bucket-prefix", "nlb"))
	s.add("nlb-ignored", lab.AsNLB, set("proxy-protocol", "*"), set("security-groups", s.names["own-group"]),
		set("connection-idle-timeout", "120"), set("nlb-target-type", "ip"), set("name", "chosen"))
}

func (s *site) addManaged() {
	s.addBoth("own-group", set("security-groups", s.names["own-group"]))
}

// site is a lab with a cluster's nodes and the incumbent's RBAC.
type site struct {
	*lab.Lab
	cluster  cluster
	flags    []string
	user     string
	services []*v1.Service
	names    gateway.Names
}

func newSite(t *testing.T, c cluster, flags ...string) *site {
	t.Helper()
	t.Parallel()
	s := &site{Lab: shared.NewNamed(t, c.id), cluster: c, flags: flags}
	s.user = "system:serviceaccount:kube-system:cloud-controller-manager"
	s.Apply("testdata/takeover/rbac.yaml")
	s.names = gateway.Names{
		"vpc": s.VPC, "node-group": s.NodeSecurityGroup,
		"own-group": s.CreateSecurityGroup("own", nil), "extra-group": s.CreateSecurityGroup("extra", nil),
		"node-a": s.AddWorker("a", lab.Label("pool", "edge")).ID, "node-b": s.AddWorker("b").ID,
	}
	for i := range s.PublicSubnets {
		s.names[fmt.Sprint("public-", i)] = s.PublicSubnets[i].ID
		s.names[fmt.Sprint("private-", i)] = s.PrivateSubnets[i].ID
	}
	s.ResetBaseline()
	c.services(s)
	return s
}

// add creates a Service whose node ports are the same in every run, as a tape needs.
func (s *site) add(name string, edits ...lab.ServiceEdit) {
	first := int32(30000 + 10*len(s.services))
	service := s.CreateService(name, append(edits, func(service *v1.Service) {
		for i := range service.Spec.Ports {
			service.Spec.Ports[i].NodePort = first + int32(i)
		}
		if service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
			service.Spec.HealthCheckNodePort = first + 9
		}
	})...)
	s.services = append(s.services, service)
	s.names[name] = lab.BalancerName(service)
	// This ends the name of a managed NLB group. It differs in each run, since the apiserver chooses the UID.
	digest := sha256.Sum256([]byte("kubernetes" + service.Name + service.Namespace + string(service.UID)))
	s.names[name+"-digest"] = fmt.Sprintf("%x", digest[:5])
}
