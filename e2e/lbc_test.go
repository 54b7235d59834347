package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const lbcTape = "testdata/takeover/lbc.jsonl"

// lbcCluster has Services of every sort that the AWS Load Balancer Controller serves, all on one Deployment.
type lbcCluster struct {
	*lab.Lab
	names             gateway.Names
	toPods, toWorkers []*v1.Service
}

// runNamedWorkers starts two workers, and adds them and the subnets to a tape's names.
func runNamedWorkers(l *lab.Lab, names gateway.Names) {
	for i, instance := range l.RunPods(2, 10) {
		names[fmt.Sprint("worker-", i)] = instance.ID
	}
	for i, subnet := range slices.Concat(l.PublicSubnets, l.PrivateSubnets) {
		names[fmt.Sprint("subnet-", i)] = subnet.ID
	}
}

func newLBCCluster(t *testing.T, edits ...lab.ServiceEdit) *lbcCluster {
	t.Parallel()
	c := &lbcCluster{Lab: shared.NewNamed(t, "lbc")}
	c.names = gateway.Names{"vpc": c.VPC, "nodes": c.NodeSecurityGroup}
	runNamedWorkers(c.Lab, c.names)
	c.names["yours"] = c.CreateSecurityGroup("yours", nil)
	c.ResetBaseline()
	c.Deploy("web", 3)
	c.WaitForRollout("web")

	nodePort := int32(31000)
	create := func(name string, own ...lab.ServiceEdit) *v1.Service {
		return c.CreateService(name, slices.Concat(own, edits, []lab.ServiceEdit{func(s *v1.Service) {
			s.Spec.Selector = map[string]string{"app": "web"}
			for i := range s.Spec.Ports {
				nodePort++
				s.Spec.Ports[i].NodePort = nodePort
			}
			if s.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
				s.Spec.HealthCheckNodePort = nodePort + 500
			}
		}})...)
	}
	public, noGroup := lab.Annotate("scheme", "internet-facing"), lab.Annotate("disable-nlb-sg", "true")
	namedPort := func(s *v1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromString("web") }
	c.toPods = []*v1.Service{
		create("ip", lab.WithClass, ipTargets, lab.ToPods, public, lab.SourceRanges("192.0.2.0/24"),
			lab.Annotate("enable-icmp-for-path-mtu-discovery", "on")),
		create("ip-named", lab.Annotate("type", "nlb-ip"), namedPort, lab.Annotate("name", "chosen"),
			lab.Annotate("additional-resource-tags", "team=net"), lab.Annotate("healthcheck-protocol", "HTTP")),
		create("ip-no-group", lab.WithClass, ipTargets, lab.ToPods, noGroup),
		create("ip-your-group", lab.WithClass, ipTargets, lab.ToPods, lab.Annotate("security-groups", c.names["yours"]),
			lab.Annotate("manage-backend-security-group-rules", "true"), lab.Annotate("proxy-protocol", "*")),
	}
	c.toWorkers = []*v1.Service{
		create("instance", lab.WithClass, public, lab.Ports(v1.ProtocolTCP, 80, 443)),
		create("external", lab.Annotate("type", "external"), lab.Annotate("nlb-target-type", "instance"), lab.Local),
		create("udp", lab.WithClass, lab.Ports(v1.ProtocolUDP, 53), lab.Annotate("healthcheck-port", "10256")),
		create("no-group-public", lab.WithClass, noGroup, public, lab.SourceRanges("192.0.2.0/24")),
		create("no-group-internal", lab.WithClass, noGroup),
	}
	return c
}

func (c *lbcCluster) services() []*v1.Service { return slices.Concat(c.toPods, c.toWorkers) }

func (c *lbcCluster) waitForAllTargets(workers ...string) {
	for _, service := range c.toPods {
		c.WaitForTargets(service, c.PodAddresses("web")...)
	}
	for _, service := range c.toWorkers {
		c.WaitForTargets(service, workers...)
	}
}

// checkTakeover begins once this controller runs, and the calls before that are known.
func (c *lbcCluster) checkTakeover(t *testing.T, callsBefore int) {
	for _, service := range c.services() {
		c.WaitForEvent(service, v1.EventTypeNormal, "EnsuredLoadBalancer")
	}
	c.WaitForQuiet()
	equal(t, "writes", c.Gateway.Calls()[callsBefore:].Writes().String(), "")

	// The new pods wait at the gates that the other controller's webhook gives.
	gate := c.LBCGates(c.toPods[0])[0].ConditionType
	c.PatchDeployment("web", fmt.Sprintf(`{"template":{"spec":{"readinessGates":[{"conditionType":%q}]}}}`, gate))
	c.WaitForRollout("web")
	c.EditNode("w2", lab.Label(v1.LabelNodeExcludeBalancers, "true"))
	c.waitForAllTargets("w1")

	c.DeleteServices(c.services()...)
	c.NothingLeft()
}

func TestTakeoverFromLBCTape(t *testing.T) {
	c := newLBCCluster(t, func(s *v1.Service) { s.Finalizers = []string{"service.k8s.aws/resources"} })
	if err := c.Gateway.Replay(t.Context(), must(os.ReadFile(lbcTape))(t), c.names); err != nil {
		t.Fatal(err)
	}
	c.StartController(lab.Controller{Config: c.AllowClasses()})
	c.checkTakeover(t, 0)
}

func TestTakeoverFromLBC(t *testing.T) {
	if os.Getenv("LBC") == "" {
		t.Skip("LBC names no binary of the AWS Load Balancer Controller")
	}
	c := newLBCCluster(t)
	lbc := c.StartLBC()
	c.waitForAllTargets("w1", "w2")
	callsBefore := c.WaitForQuiet()
	if *record {
		if err := os.WriteFile(lbcTape, must(c.Gateway.Calls().Tape(c.names))(t), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	config := c.AllowClasses()
	plan := c.Command("plan", "--cloud-config", c.WriteFile([]byte(c.CloudConfig()+config)))
	if plan.Wait() != 0 || !strings.Contains(plan.Log(), "a running AWS Load Balancer Controller") {
		t.Errorf("plan printed:\n%s", plan.Log())
	}
	c.StartController(lab.Controller{Config: config})
	for _, service := range c.services() {
		refusal := c.WaitForWarning(service, "SyncLoadBalancerFailed").Message
		equal(t, refusal, strings.Contains(refusal, "a running AWS Load Balancer Controller"), true)
	}
	lbc.Kill()
	c.checkTakeover(t, callsBefore)
}
