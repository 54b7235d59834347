// Demo runs the built controller against a real kube-apiserver and an AWS emulator, and prints each load
// balancer's targets as nodes come and go. It fails if a control-plane node is registered or anything is left.
// With -keep it leaves the lab running, to try the commands by hand.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func main() {
	keep := flag.Bool("keep", false, "leave a small cluster running until interrupted")
	flag.Parse()
	os.Exit(lab.Main(func(t lab.T) {
		fmt.Println("Starting etcd, kube-apiserver, the AWS emulator and the controller on loopback.")
		shared := lab.StartShared(t)
		if l := shared.New(t); *keep {
			keepRunning(l, shared.Root)
		} else {
			demo(t, l)
		}
	}))
}

func demo(t lab.T, l *lab.Lab) {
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

	step("Is every Service serving?")
	wait := l.Kubectl("wait", "service/classic", "service/nlb", "--for=condition=LoadBalancerServing", "--timeout=90s")
	if wait.Wait() != 0 {
		t.Fatalf("%s", wait.Log())
	}
	showCommand(t, l, 0, "status")

	step("Why does a node get no traffic?")
	showCommand(t, l, 0, "explain", "default/nlb")

	step("What would moving the Classic Service to port 443 do?")
	showCommand(t, l, 1, "plan", "-f", l.WriteFile([]byte(editedService)))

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

const editedService = `apiVersion: v1
kind: Service
metadata:
  name: classic
spec:
  type: LoadBalancer
  ports:
    - {name: tcp-80, port: 443}
`

// showCommand runs one of the binary's commands, and prints its output.
func showCommand(t lab.T, l *lab.Lab, wantCode int, args ...string) {
	fmt.Printf("$ %s %s\n", filepath.Base(l.Binary()), strings.Join(args, " "))
	command := l.Command(args...)
	if code := command.Wait(); code != wantCode {
		t.Fatalf("%s exited with %d, not %d", args[0], code, wantCode)
	}
	fmt.Print(command.Log())
}

func adminKubeconfig(l *lab.Lab) string { return l.Kubeconfig("admin", "system:masters") }

func step(title string) { fmt.Printf("\n== %s\n", title) }

func printTargets(l *lab.Lab, service *v1.Service) {
	text := "no load balancer"
	if nodes, exists := l.Targets(service)[service.Spec.Ports[0].Port]; exists {
		text = "targets " + strings.Join(nodes, ", ")
	}
	fmt.Printf("   %-7s %s\n", service.Name, text)
}
