package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// startChecking starts a controller that checks for drift every second, and returns a wait for lines of its metrics.
func startChecking(t *testing.T, l *lab.Lab, policy string) (waitForMetrics func(starts ...string)) {
	args, readMetrics := serveMetrics(t)
	l.StartController(lab.Controller{Config: "[LoadBalancer]\nDriftInterval = 1s\nDriftPolicy = " + policy, Args: args})
	return func(starts ...string) {
		t.Helper()
		l.WaitUntil("metrics", func() error {
			page, err := readMetrics()
			for _, start := range starts {
				if err == nil && !strings.Contains(string(page), "\ncloudprovider_aws_"+start) {
					err = fmt.Errorf("no line has %q", start)
				}
			}
			return err
		})
	}
}

func waitForEvent(l *lab.Lab, service *v1.Service, eventType, reason, text string) {
	l.WaitUntil(reason+" with "+text, func() error {
		var messages []string
		for _, event := range l.Events(service, eventType) {
			if event.Reason == reason && strings.Contains(event.Message, text) {
				return nil
			}
			messages = append(messages, event.Reason+": "+event.Message)
		}
		return fmt.Errorf("the events are %q", messages)
	})
}

// settle waits out the five seconds after its last write in which the controller does not trust what it reads.
func settle(l *lab.Lab) {
	writes, since := 0, time.Now()
	l.WaitUntil("writes to stop", func() error {
		if now := len(l.Gateway.Calls().Writes()); now != writes {
			writes, since = now, time.Now()
		}
		if time.Since(since) < 6*time.Second {
			return errors.New("they keep coming")
		}
		return nil
	})
}

// renameOnCreate gives the next NLB a new hostname, as AWS does and the emulator does not.
func renameOnCreate(l *lab.Lab, old, renamed string) {
	var created atomic.Bool
	l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		response := next(ctx, call)
		if created.CompareAndSwap(false, call.Is(gateway.ELBv2, "CreateLoadBalancer")); created.Load() {
			response.Body = bytes.ReplaceAll(response.Body, []byte(old), []byte(renamed))
		}
		return response
	})
}

func deregisterByHand(t *testing.T, l *lab.Lab, service *v1.Service, instance lab.Instance) {
	must(l.ELB.DeregisterInstancesFromLoadBalancer(t.Context(), &elb.DeregisterInstancesFromLoadBalancerInput{
		LoadBalancerName: new(lab.BalancerName(service)), Instances: []elbtypes.Instance{{InstanceId: &instance.ID}},
	}))(t)
}

func TestDriftIsRepairedAndMeasured(t *testing.T) {
	l := newLab(t)
	l.AddControlPlane("control-plane")
	a := l.AddWorker("a")
	l.AddWorker("b")
	waitForMetrics := startChecking(t, l, "repair")
	services := append(bothKinds(l), l.CreateService("closed", lab.AsNLB, set("disable-nlb-sg", "true")))
	classic, nlb, closed := services[0], services[1], services[2]
	waitForMetrics(`elb_drift_checks_total{result="clean"}`)
	waitForSyncs(t, l, services, 1)
	settle(l)
	intact := l.Resources()
	repaired := func(service *v1.Service, found string) {
		waitForEvent(l, service, v1.EventTypeWarning, "DriftRepaired", found)
	}

	deregisterByHand(t, l, classic, a)
	must(l.ELBv2.DeleteListener(t.Context(), &elbv2.DeleteListenerInput{
		ListenerArn: l.NLB(nlb).Listeners[0].ListenerArn,
	}))(t)
	repaired(classic, "lacked instance "+a.ID)
	repaired(nlb, "listener 80 was missing")
	port := closed.Spec.Ports[0].NodePort
	must(l.EC2.RevokeSecurityGroupIngress(t.Context(), &ec2.RevokeSecurityGroupIngressInput{
		GroupId: &l.NodeSecurityGroup, IpProtocol: new("tcp"), FromPort: &port, ToPort: &port, CidrIp: new("0.0.0.0/0"),
	}))(t)
	repaired(closed, fmt.Sprint("lacked rule tcp ", port))
	equal(t, "resources", l.Resources(), intact)

	settle(l)
	newHostname := "new-" + l.WaitForHostname(nlb)
	renameOnCreate(l, l.WaitForHostname(nlb), newHostname)
	must(l.ELB.DeleteLoadBalancer(t.Context(), &elb.DeleteLoadBalancerInput{
		LoadBalancerName: new(lab.BalancerName(classic)),
	}))(t)
	must(l.ELBv2.DeleteLoadBalancer(t.Context(), &elbv2.DeleteLoadBalancerInput{
		LoadBalancerArn: l.NLB(nlb).LoadBalancerArn,
	}))(t)
	repaired(classic, lab.BalancerName(classic)+" was missing")
	repaired(nlb, "the hostname is now "+newHostname)
	equal(t, "hostnames", []string{l.WaitForHostname(classic), l.WaitForHostname(nlb)},
		[]string{*l.Classic(classic).DNSName, newHostname})
	waitForTargets(t, l, services, "a", "b")

	l.EditNode("b", lab.Taint("karpenter.sh/disrupted"))
	waitForEvent(l, nlb, v1.EventTypeNormal, "TargetsChanged",
		"deregistered b (Departing); targets: 1 of 3 nodes; excluded: ControlPlane 1, Departing 1")
	waitForMetrics(
		`elb_targets{namespace="default",service="nlb"} 1`,
		`elb_excluded_nodes{namespace="default",reason="Departing",service="nlb"} 1`,
		`elb_node_change_duration_seconds_count{action="deregister"} 3`,
		`elb_drifted{namespace="default",service="nlb"} 0`,
		`elb_drift_checks_total{result="repaired"}`,
		`elb_filter_runs_total`,
		`api_calls_total{action="elasticloadbalancing:DeregisterTargets",result="ok"} 2`)
	l.DeleteServices(services...)
	l.NothingLeft()
}

func TestDriftIsReportedAndLeft(t *testing.T) {
	l := newLab(t)
	a := l.AddWorker("a")
	l.AddWorker("b")
	waitForMetrics := startChecking(t, l, "report")
	web := l.CreateService("web")
	waitForMetrics(`elb_drift_checks_total{result="clean"}`)
	settle(l)
	before := len(l.Gateway.Calls())

	deregisterByHand(t, l, web, a)
	waitForEvent(l, web, v1.EventTypeWarning, "DriftDetected", "lacked instance "+a.ID)
	waitForMetrics(`elb_drifted{namespace="default",service="web"} 1`, `elb_drift_checks_total{result="reported"}`)
	reported := len(l.Gateway.Calls())
	l.WaitUntil("more checks", func() error {
		reads := l.Gateway.Calls()[reported:].Where(func(call gateway.Call) bool {
			return call.Is(gateway.ELB, "DescribeLoadBalancers")
		})
		if len(reads) < 3 {
			return errors.New("fewer than three have begun")
		}
		return nil
	})
	equal(t, "writes", l.Gateway.Calls()[before:].Writes().String(), "")
	warnings := l.Events(web, v1.EventTypeWarning)
	equal(t, "warnings and repeats", []int{len(warnings), int(warnings[0].Count)}, []int{1, 1})
}
