package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

var record = flag.Bool("record", false, "write the tapes in testdata/takeover from the binary that PEER names")

// "The incumbent" is kubernetes/cloud-provider-aws. A tape holds the AWS writes that it made for a cluster.
func (c cluster) tape() string { return "testdata/takeover/" + c.id + ".jsonl" }

// credentials gives the clusters one identity or one per controller, in turns that start at offset.
func credentials(offset int) string {
	return fmt.Sprint("--use-service-account-credentials=", offset%2 == 1)
}

func TestTakeoverFromTape(t *testing.T) {
	t.Parallel()
	for i, c := range clusters {
		t.Run(c.id, func(t *testing.T) {
			s := newSite(t, c, credentials(i))
			s.replayIncumbent(t)
			s.takeOver(t, 1)
		})
	}
}

func TestTakeoverFromPeer(t *testing.T) {
	peer := peerBinary(t)
	for i, c := range clusters {
		t.Run(c.id, func(t *testing.T) {
			s := newSite(t, c, credentials(i+1))
			s.provide(t, peer)
			if *record {
				if err := os.WriteFile(c.tape(), must(s.Gateway.Calls().Tape(s.names))(t), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			s.takeOver(t, 2)
		})
	}
}

func TestPeerTakesBack(t *testing.T) {
	peer := peerBinary(t)
	for i, c := range clusters {
		t.Run(c.id, func(t *testing.T) {
			s := newSite(t, c, credentials(i))
			// A new Service of that type gets an NLB from us, which the incumbent refuses; docs/migrating.md says so.
			at := slices.IndexFunc(s.services, func(service *v1.Service) bool { return service.Name == looseType })
			if at >= 0 {
				s.EditService(s.services[at], lab.AsNLB)
			}
			s.cluster.config += underCompatible.Config
			s.provide(t, s.Binary())
			calls, resources := len(s.Gateway.Calls()), s.Resources()

			s.start(peer)
			waitForSyncs(t, s.Lab, s.services, 2)
			s.WaitForQuiet()
			equal(t, "creates and deletes", s.Gateway.Calls()[calls:].Where(func(call gateway.Call) bool {
				// The incumbent repeats this call for a policy that exists.
				return call.Action != "CreateLoadBalancerPolicy" &&
					(strings.HasPrefix(call.Action, "Create") || strings.HasPrefix(call.Action, "Delete"))
			}).String(), "")
			equal(t, "resources", s.Resources(), resources)
		})
	}
}

func peerBinary(t *testing.T) string {
	t.Helper()
	if os.Getenv("PEER") == "" {
		t.Skip("PEER does not name a binary of kubernetes/cloud-provider-aws")
	}
	t.Parallel()
	return os.Getenv("PEER")
}

// start runs either controller with the same flags, config and identity.
func (s *site) start(binary string) *lab.Process {
	return s.StartController(lab.Controller{
		Binary: binary, Config: s.cluster.config, Args: append([]string{"--leader-elect=true"}, s.flags...),
		Kubeconfig: s.Kubeconfig(s.user),
	})
}

// provide lets a controller make every load balancer, and ends it.
func (s *site) provide(t *testing.T, binary string) {
	t.Helper()
	controller := s.start(binary)
	waitForSyncs(t, s.Lab, s.services, 1)
	s.WaitForQuiet()
	s.end(t, controller)
}

// end kills a controller, so that another can start.
func (s *site) end(t *testing.T, controller *lab.Process) {
	t.Helper()
	controller.Kill()
	// This spares the next controller the wait for the lease to run out.
	leases := s.Kube.CoordinationV1().Leases("kube-system")
	if err := leases.Delete(t.Context(), "cloud-controller-manager", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
}

// replayIncumbent leaves AWS and the Services as the incumbent would have.
func (s *site) replayIncumbent(t *testing.T) {
	t.Helper()
	must(0, s.Gateway.Replay(t.Context(), must(os.ReadFile(s.cluster.tape()))(t), s.names))(t)
	for _, service := range s.services {
		s.markProvided(t, service)
	}
}

// markProvided leaves on a Service what the incumbent would have: a finalizer and a hostname.
func (s *site) markProvided(t *testing.T, service *v1.Service) {
	t.Helper()
	var hostname string
	if classic := s.Classic(service); classic != nil {
		hostname = *classic.DNSName
	} else if nlb := s.NLB(service); nlb != nil {
		hostname = *nlb.DNSName
	} else {
		t.Fatalf("%s has no load balancer for %s: record it again", s.cluster.tape(), service.Name)
	}
	service.Finalizers = []string{servicehelpers.LoadBalancerCleanupFinalizer}
	service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{Hostname: hostname}}
	must(s.Kube.CoreV1().Services(service.Namespace).UpdateStatus(t.Context(), service, metav1.UpdateOptions{}))(t)
}

// takeOver starts our binary, as the nth controller to run, under the incumbent's IAM policy.
func (s *site) takeOver(t *testing.T, nth int) {
	t.Helper()
	before := len(s.Gateway.Calls())
	lift := s.Gateway.Intercept(gateway.AllowOnly(fake.IncumbentPolicy()...))
	controller := s.start(s.Binary())
	waitForSyncs(t, s.Lab, s.services, nth)
	s.WaitForQuiet()
	equal(t, "writes after the swap", s.Gateway.Calls()[before:].Writes().String(), "")

	t.Log("it follows the nodes")
	s.changeNodes()

	t.Log("it applies edits")
	// A new target group with the proxy protocol takes this action in the incumbent too,
	// though its documented policy lacks it.
	widened := append(fake.IncumbentPolicy(), "elasticloadbalancing:ModifyTargetGroupAttributes")
	s.Gateway.Intercept(gateway.AllowOnly(widened...))
	lift()
	for i, service := range s.services {
		s.services[i] = s.EditService(service, func(service *v1.Service) {
			service.Spec.Ports[0].Port, service.Spec.Ports[0].NodePort = 8080, service.Spec.Ports[0].NodePort+5
			if service.Name == "clb-https" {
				set("ssl-cert", renewedCertificate)(service)
			}
		})
	}
	s.waitForNewNodes()
	s.WaitForQuiet()
	s.checkCertificate(t)
	s.checkWarnings(t)

	s.DeleteServices(s.services...)
	s.revokeUnprovenRule(t)
	s.NothingLeft()
	checkSaidOnce(t, controller.Log(), s.Gateway.Calls()[before:])
}

// revokeUnprovenRule does what the operator must: the incumbent's rule from the operator's group has no description.
func (s *site) revokeUnprovenRule(t *testing.T) {
	t.Helper()
	source := s.names["own-group"]
	equal(t, "node rules", s.Rules(s.NodeSecurityGroup), []string{"all from " + source})
	must(s.EC2.RevokeSecurityGroupIngress(t.Context(), &ec2.RevokeSecurityGroupIngressInput{
		GroupId: &s.NodeSecurityGroup,
		IpPermissions: []ec2types.IpPermission{{
			IpProtocol: new("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &source}},
		}},
	}))(t)
}

// changeNodes replaces the node a with c, and waits until every load balancer has followed.
func (s *site) changeNodes() {
	s.AddWorker("c", lab.Label("pool", "edge"))
	s.EditNode("a", lab.Label(v1.LabelNodeExcludeBalancers, "true"))
	s.waitForNewNodes()
}

func (s *site) waitForNewNodes() {
	for _, service := range s.services {
		if strings.HasSuffix(service.Name, "-local") {
			s.WaitForTargets(service, "c")
		} else {
			s.WaitForTargets(service, "b", "c")
		}
	}
}

func (s *site) checkCertificate(t *testing.T) {
	t.Helper()
	for _, service := range s.services {
		if service.Name != "clb-https" {
			continue
		}
		for _, description := range s.Classic(service).ListenerDescriptions {
			if listener := description.Listener; listener.LoadBalancerPort == 443 {
				equal(t, "the certificate", *listener.SSLCertificateId, renewedCertificate)
			}
		}
	}
}

// checkWarnings checks that no sync failed, and that warnings get through the incumbent's RBAC.
func (s *site) checkWarnings(t *testing.T) {
	t.Helper()
	for _, service := range s.services {
		if service.Name == "nlb-private" {
			contains(t, "the warning", s.WaitForWarning(service, "IgnoredSetting").Message, "full")
		}
		for _, event := range s.Events(service, v1.EventTypeWarning) {
			if strings.HasSuffix(event.Reason, "Failed") || (event.Reason == "PermissionMissing" && event.Count > 1) {
				t.Errorf("%s has %d of %s: %s", service.Name, event.Count, event.Reason, event.Message)
			}
		}
	}
}

// checkSaidOnce checks that the log names each permission that was missed, once.
func checkSaidOnce(t *testing.T, log string, calls gateway.Records) {
	t.Helper()
	want := map[string]int{"list and watch endpointslices.discovery.k8s.io": 1, "elasticloadbalancing:DescribeTags": 1}
	for _, call := range calls {
		if call.Status == http.StatusForbidden {
			want[call.Permission()] = 1
		}
	}
	got := map[string]int{}
	for permission := range want {
		got[permission] = strings.Count(log, `="`+permission+`"`)
		if got[permission] == 0 {
			// A setting that cannot be applied at all is a warning on its Service instead.
			got[permission] = len(regexp.MustCompile(`"Warning" service=.*`+permission+`\b`).FindAllString(log, -1))
		}
	}
	equal(t, "log lines for each missing permission", got, want)
	for line := range strings.Lines(log) {
		if strings.Contains(line, "forbidden") {
			t.Errorf("RBAC refused a request: %s", line)
		}
	}
}
