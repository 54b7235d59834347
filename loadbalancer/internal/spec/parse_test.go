package spec

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

type edit func(*v1.ServiceSpec, *cloudconfig.LoadBalancer)

// parsed reads a one-port Service with annotations written "name: value; name: value".
func parsed(written string, edits ...edit) *Spec {
	service, config := &v1.Service{}, cloudconfig.Default().LoadBalancer
	service.Annotations = map[string]string{}
	service.Spec.Ports = []v1.ServicePort{{Name: "web", Port: 80, NodePort: 30080}}
	for item := range strings.SplitSeq(written, "; ") {
		if name, value, ok := strings.Cut(item, ": "); ok {
			service.Annotations[annotation{name: name}.key()] = value
		}
	}
	for _, apply := range edits {
		if apply != nil {
			apply(&service.Spec, &config)
		}
	}
	return Parse(service, config, awsapi.Cluster{ID: "prod"})
}

func local(s *v1.ServiceSpec, _ *cloudconfig.LoadBalancer) {
	s.ExternalTrafficPolicy, s.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, 32000
}
func sharedProbe(_ *v1.ServiceSpec, c *cloudconfig.LoadBalancer) { c.SharedProbe = true }
func udp(s *v1.ServiceSpec, _ *cloudconfig.LoadBalancer)         { s.Ports[0].Protocol = v1.ProtocolUDP }

func ports(count int32) edit {
	return func(s *v1.ServiceSpec, _ *cloudconfig.LoadBalancer) {
		s.Ports = nil
		for i := range count {
			s.Ports = append(s.Ports, v1.ServicePort{Port: 1 + i, NodePort: 30000 + i})
		}
	}
}

func numbered(format string, count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(list, ",")
}

func TestHealthChecks(t *testing.T) {
	type check traffic.HealthCheck
	for _, c := range []struct {
		written string
		edit    edit
		want    check
	}{
		{"", nil, check{traffic.TCP, 0, "", 10, 5, 2, 6, ""}},
		{"backend-protocol: https", nil, check{traffic.SSL, 0, "", 10, 5, 2, 6, ""}},
		{"healthcheck-protocol: http", nil, check{traffic.HTTP, 0, "/", 10, 5, 2, 6, ""}},
		{"", local, check{traffic.HTTP, 32000, "/healthz", 10, 5, 2, 6, ""}},
		{"healthcheck-port: traffic-port", local, check{traffic.HTTP, 0, "/healthz", 10, 5, 2, 6, ""}},
		{"", sharedProbe, check{traffic.HTTP, 10256, "/healthz", 10, 5, 2, 6, ""}},
		{"healthcheck-port: 81", sharedProbe, check{traffic.HTTP, 81, "/healthz", 10, 5, 2, 6, ""}},
		{"type: nlb", udp, check{traffic.HTTP, 10256, "/healthz", 30, 0, 3, 3, ""}},
		{"type: nlb; healthcheck-port: 81", udp, check{traffic.TCP, 81, "", 30, 0, 3, 3, ""}},
		{"type: nlb; profile: compatible", udp, check{traffic.TCP, 0, "", 30, 0, 3, 3, ""}},
		{"type: nlb", local, check{traffic.HTTP, 32000, "/healthz", 10, 0, 2, 2, ""}},
		{"type: nlb; healthcheck-port: 81", sharedProbe, check{traffic.HTTP, 81, "/healthz", 30, 0, 3, 3, ""}},
		{"type: nlb; healthcheck-port: 81; profile: compatible", sharedProbe,
			check{traffic.HTTP, 10256, "/healthz", 30, 0, 3, 3, ""}},
		{"healthcheck-port: traffic-port; profile: compatible", sharedProbe,
			check{traffic.HTTP, 10256, "/healthz", 10, 5, 2, 6, ""}},
		{"type: nlb; healthcheck-timeout: 7; profile: compatible", nil, check{traffic.TCP, 0, "", 30, 0, 3, 3, ""}},
		{"type: nlb; healthcheck-timeout: 7", nil, check{traffic.TCP, 0, "", 30, 7, 3, 3, ""}},
	} {
		if s := parsed(c.written, c.edit); check(s.Listeners[0].Health) != c.want || len(s.Problems) > 0 {
			t.Errorf("%q: got %+v %q, want %+v", c.written, s.Listeners[0].Health, s.Problems, c.want)
		}
	}
}

func TestProtocols(t *testing.T) {
	const cert = "ssl-cert: arn:c; "
	for written, want := range map[string]string{
		"":                               "TCP/TCP TCP/TCP",
		"backend-protocol: http":         "HTTP/HTTP TCP/TCP",
		"backend-protocol: HTTP":         "HTTP/HTTP TCP/TCP",
		"backend-protocol: https":        "TCP/TCP TCP/TCP",
		cert:                             "SSL/TCP TLS/TCP",
		cert + "backend-protocol: ssl":   "SSL/SSL TLS/TLS",
		cert + "backend-protocol: http":  "HTTPS/HTTP TLS/TCP",
		cert + "backend-protocol: https": "HTTPS/HTTPS TLS/TCP",
		cert + "ssl-ports: 443":          "TCP/TCP TCP/TCP",
		cert + "ssl-ports: 443, web":     "SSL/TCP TLS/TCP",
	} {
		c, n := parsed(written).Listeners[0], parsed("type: nlb; " + written).Listeners[0]
		if got := fmt.Sprintf("%s/%s %s/%s", c.Protocol, c.Backend, n.Protocol, n.Backend); got != want {
			t.Errorf("%q: got %s, want %s", written, got, want)
		}
	}
}

func TestReadings(t *testing.T) {
	for written, holds := range map[string]func(*Spec) bool{
		"": func(s *Spec) bool {
			return s.Kind == Classic && !s.Internal && s.SecurityGroups.Own && fmt.Sprint(s.Sources) == "[0.0.0.0/0]"
		},
		"type: nlb": func(s *Spec) bool {
			return s.Kind == Network && s.SecurityGroups.Own && s.Attributes[CrossZoneKey] == "false"
		},
		"type: NLB":           func(s *Spec) bool { return s.Kind == Network && s.AsWritten.Kind == Classic },
		"type: nbl":           func(s *Spec) bool { return s.Refusal(false) == nil && s.Refusal(true) != nil },
		"type: nlb-ip":        func(s *Spec) bool { return s.Kind == External },
		"scheme: internal":    func(s *Spec) bool { return s.Internal },
		"internal: false":     func(s *Spec) bool { return !s.Internal },
		"internal: 0.0.0.0/0": func(s *Spec) bool { return s.Internal && len(s.Warnings) == 0 },
		"internal: False":     func(s *Spec) bool { return s.Internal && len(s.Warnings) == 1 },
		"internl: true": func(s *Spec) bool {
			return s.Refusal(false) == nil && strings.Contains(fmt.Sprint(s.Refusal(true)), Prefix+"internal")
		},
		"additional-resource-tags: a=b=c, d": func(s *Spec) bool {
			return fmt.Sprint(s.Tags) == "map[a:b=c d:]"
		},
		"additional-resource-tags: kubernetes.io/cluster/prod=x": func(s *Spec) bool {
			return len(s.Tags) == 0 && len(s.Warnings) == 1
		},
		"target-node-labels: a=1, b; target-node-selector: c!=2": func(s *Spec) bool {
			return s.Nodes.Selector.String() == "a=1,b,c!=2"
		},
		"target-node-selector: a in (": func(s *Spec) bool {
			return s.Nodes.Unreadable && len(s.Problems) == 1
		},
		"type: nlb; proxy-protocol: *; profile: compatible": func(s *Spec) bool {
			return len(s.Listeners[0].TargetGroupAttributes) == 0 && len(s.Warnings) == 1
		},
		"type: nlb; proxy-protocol: *": func(s *Spec) bool {
			return s.Listeners[0].TargetGroupAttributes[ProxyProtocolKey] == "true"
		},
		v1.AnnotationLoadBalancerSourceRangesKey + ": 10.1.2.3/8": func(s *Spec) bool {
			return fmt.Sprint(s.Sources) == "[10.0.0.0/8]"
		},
	} {
		if s := parsed(written); !holds(s) {
			t.Errorf("%q: got %+v", written, s)
		}
	}
}

func TestEveryProblemIsListedAtOnce(t *testing.T) {
	err := parsed("cross-zone-load-balancing-enabled: yes; healthcheck-interval: banana; subnets: ", udp,
		func(s *v1.ServiceSpec, _ *cloudconfig.LoadBalancer) {
			s.LoadBalancerIP = "192.0.2.1"
			s.SessionAffinity = v1.ServiceAffinityClientIP
			s.LoadBalancerSourceRanges = []string{"office"}
		}).Refusal(false)
	for _, want := range []string{
		"yes", "banana", "subnets is empty", "UDP", "loadBalancerIP", "sessionAffinity", "office",
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}

func TestLimits(t *testing.T) {
	for limit, with := range map[int]func(int) *Spec{
		100:  func(n int) *Spec { return parsed("", ports(int32(n))) },
		50:   func(n int) *Spec { return parsed("type: nlb", ports(int32(n))) },
		4:    func(n int) *Spec { return parsed("extra-security-groups: " + numbered("sg-%d", n)) },
		48:   func(n int) *Spec { return parsed("additional-resource-tags: " + numbered("k%d=v", n)) },
		256:  func(n int) *Spec { return parsed("additional-resource-tags: k=" + strings.Repeat("é", n)) },
		4000: func(n int) *Spec { return parsed(fmt.Sprint("connection-idle-timeout: ", n)) },
		9:    func(n int) *Spec { return parsed(fmt.Sprint("healthcheck-timeout: ", n)) },
	} {
		if at, over := with(limit).Problems, with(limit+1).Problems; len(at) != 0 || len(over) != 1 {
			t.Errorf("at %d: %q; past it: %q", limit, at, over)
		}
	}
}
