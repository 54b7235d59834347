package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const lbcBindingsTape = "testdata/takeover/lbc-bindings.jsonl"

// boundCluster has three bindings and a weighted Service, all on one Deployment.
type boundCluster struct {
	*lab.Lab
	names    gateway.Names
	weighted *v1.Service
}

var boundTypes = map[string]elbv2types.TargetTypeEnum{"nodes": "instance", "pods": "ip", "shared": "ip"}

func newBoundCluster(t *testing.T, edits ...lab.ServiceEdit) *boundCluster {
	t.Parallel()
	c := &boundCluster{Lab: shared.NewNamed(t, "lbc-bindings")}
	c.names = gateway.Names{"vpc": c.VPC, "node-group": c.NodeSecurityGroup}
	runNamedWorkers(c.Lab, c.names)
	c.Deploy("web", 3)
	c.WaitForRollout("web")
	nodePort := int32(31000)
	toWeb := func(s *v1.Service) {
		nodePort++
		s.Spec.Selector, s.Spec.Ports[0].NodePort = map[string]string{"app": "web"}, nodePort
	}
	for _, name := range slices.Sorted(maps.Keys(boundTypes)) {
		c.names[name] = c.MakeNLB(name, boundTypes[name], 0).GroupARN
		c.CreateService(name, lab.AsNodePort, lab.ToPods, toWeb)
	}
	c.CreateService("canary", lab.AsNodePort, lab.ToPods, toWeb)
	c.weighted = c.CreateService("weighted",
		append(edits, lab.WithClass, ipTargets, lab.ToPods, toWeb, lab.Weights(90, "canary", 10))...)
	return c
}

// bind fills in what LBC's webhook would.
func (c *boundCluster) bind() {
	for name, targetType := range boundTypes {
		c.Apply(c.WriteFile(lab.BindingManifest(name, c.names[name], fmt.Sprintf(
			"targetType: %s, ipAddressType: ipv4, vpcID: %s, multiClusterTargetGroup: %t, %s", targetType, c.VPC,
			name == "shared", lab.FromAnywhere))))
	}
}

func (c *boundCluster) waitForAllTargets(workers ...string) {
	c.WaitForWeights(c.weighted, 90, 10)
	groups := c.WeightedGroups(c.weighted)
	for _, arn := range []string{c.names["pods"], c.names["shared"], *groups[0].TargetGroupArn,
		*groups[1].TargetGroupArn} {
		c.WaitForGroupTargets(arn, c.PodAddresses("web")...)
	}
	c.WaitForGroupTargets(c.names["nodes"], workers...)
}

func (c *boundCluster) checkTakeover(t *testing.T, callsBefore int) {
	c.WaitForEvent(c.weighted, v1.EventTypeNormal, "EnsuredLoadBalancer")
	synced := c.Kubectl("wait", "--for=condition=LoadBalancerSynced", "--timeout=1m", "targetgroupbinding", "nodes",
		"pods", "shared")
	equal(t, "kubectl's exit code", synced.Wait(), 0)
	c.WaitForQuiet()
	equal(t, "writes", c.Gateway.Calls()[callsBefore:].Writes().String(), "")

	c.Roll("web")
	c.WaitForRollout("web")
	c.EditNode("w2", lab.Label(v1.LabelNodeExcludeBalancers, "true"))
	c.waitForAllTargets("w1")
}

func TestTakeoverOfBindingsFromLBCTape(t *testing.T) {
	c := newBoundCluster(t, func(s *v1.Service) { s.Finalizers = []string{"service.k8s.aws/resources"} })
	config := c.AllowClasses() + c.AllowBindings()
	c.bind()
	if err := c.Gateway.Replay(t.Context(), must(os.ReadFile(lbcBindingsTape))(t), c.names); err != nil {
		t.Fatal(err)
	}
	c.StartController(lab.Controller{Config: config})
	c.checkTakeover(t, 0)

	equal(t, "kubectl's exit code", c.Kubectl("delete", "targetgroupbindings", "--all").Wait(), 0)
	for name := range boundTypes {
		c.WaitForGroupTargets(c.names[name])
	}
	c.DeleteServices(c.weighted)
	equal(t, "what is left of the Service", strings.Contains(fmt.Sprint(c.Resources()), "k8s-"), false)
}

func TestBindingsPassBetweenUsAndLBC(t *testing.T) {
	if os.Getenv("LBC") == "" {
		t.Skip("LBC names no binary of the AWS Load Balancer Controller")
	}
	c := newBoundCluster(t)
	lbc := c.StartLBC()
	c.bind()
	c.waitForAllTargets("w1", "w2")
	callsBefore := c.WaitForQuiet()
	if *record {
		if err := os.WriteFile(lbcBindingsTape, must(c.Gateway.Calls().Tape(c.names))(t), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	ours := c.StartController(lab.Controller{Config: c.AllowClasses() + c.AllowBindings()})
	c.WaitForWarning(c.weighted, "SyncLoadBalancerFailed")
	lbc.Kill()
	c.checkTakeover(t, callsBefore)

	ours.Kill()
	callsBefore = c.WaitForQuiet()
	c.StartLBC()
	c.WaitUntil("LBC to read the targets", func() error {
		if !strings.Contains(c.Gateway.Calls()[callsBefore:].String(), "DescribeListeners") {
			return errors.New("it has not read the listeners")
		}
		return nil
	})
	c.WaitForQuiet()
	writes := c.Gateway.Calls()[callsBefore:].Writes().String()
	t.Logf("LBC wrote:\n%s", writes)
	equal(t, "a target or a group was dropped", strings.Contains(writes, "Deregister") ||
		strings.Contains(writes, "Delete"), false)
	c.waitForAllTargets("w1")
}
