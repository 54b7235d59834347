// Demo runs the built controller against a real kube-apiserver and an AWS emulator, and prints each load
// balancer's targets as nodes come and go. It fails if a control-plane node is registered or anything is left.
package main

import (
	"fmt"
	"os"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func main() { os.Exit(lab.Main(demo)) }

func demo(t lab.T) {
	fmt.Println("Starting etcd, kube-apiserver, the AWS emulator and the controller on loopback.")
	l := lab.StartShared(t).New(t)
	l.StartController(lab.Controller{})

	step("A control-plane node, two workers, a Classic Service and an NLB Service")
	first := l.AddControlPlane("control-plane-1")
	l.AddWorker("worker-1")
	l.AddWorker("worker-2")
	classic, nlb := l.CreateService("classic"), l.CreateService("nlb", lab.AsNLB)
	show := func(want ...string) {
		for _, service := range []*v1.Service{classic, nlb} {
			l.WaitForTargets(service, want...)
			printTargets(l, service)
		}
	}
	fmt.Printf("   classic is %s\n   nlb     is %s\n", l.WaitForHostname(classic), l.WaitForHostname(nlb))
	show("worker-1", "worker-2")

	step("worker-3 joins")
	l.AddWorker("worker-3")
	show("worker-1", "worker-2", "worker-3")

	step("The autoscaler taints worker-1 for removal")
	l.EditNode("worker-1", lab.Taint("ToBeDeletedByClusterAutoscaler"))
	show("worker-2", "worker-3")

	step("control-plane-2 arrives with only a taint, as a kubelet may not give itself a role label")
	second := l.AddWorker("control-plane-2", lab.Taint(lab.ControlPlaneRole))
	l.WaitForQuiet()
	show("worker-2", "worker-3")

	step("The Services are deleted")
	l.DeleteServices(classic, nlb)
	printTargets(l, classic)
	printTargets(l, nlb)

	l.NeverRegistered(first, second)
	l.NothingLeft()
	calls := l.Gateway.Calls()
	fmt.Printf("\nNo control-plane node was ever a target, and nothing is left: %d AWS calls, %d of them writes.\n",
		len(calls), len(calls.Writes()))
}

func step(title string) { fmt.Printf("\n== %s\n", title) }

func printTargets(l *lab.Lab, service *v1.Service) {
	text := "no load balancer"
	if nodes, exists := l.Targets(service)[service.Spec.Ports[0].Port]; exists {
		text = "targets " + strings.Join(nodes, ", ")
	}
	fmt.Printf("   %-7s %s\n", service.Name, text)
}
