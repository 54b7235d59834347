// Bench times the built controller on an AWS emulator behind AWS's published request limits, and beside it
// the binary that PEER names. It fails if a goal is missed. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// raised gives the peer the workers and request rate that this controller has by default.
var raised = []string{
	"--concurrent-service-syncs=16", "--concurrent-node-syncs=32", "--kube-api-qps=300", "--kube-api-burst=800",
}

func main() {
	pods := flag.Bool("pods", false, "Time pod targets instead, beside the binary that LBC names")
	if flag.Parse(); *pods {
		if !comparePods() {
			os.Exit(1)
		}
		return
	}
	var peer results
	if binary := os.Getenv("PEER"); binary != "" {
		peer = best(run("Peer, default flags", lab.Controller{Binary: binary}),
			run("Peer, raised workers", lab.Controller{Binary: binary, Args: raised}))
	}
	if !report(os.Stdout, run("This controller", lab.Controller{}), peer) {
		os.Exit(1)
	}
}

// run gives each half of the work an emulator and a cluster of its own.
func run(title string, controller lab.Controller) results {
	fmt.Println(title)
	controller.Config = "[LoadBalancer]\nDriftPolicy = off\nHealthInterval = off\n"
	measured := results{}
	for _, work := range []func(*trial){(*trial).followNodes, (*trial).initialiseNodes} {
		code := lab.Main(func(t lab.T) {
			l := lab.StartShared(t).New(t)
			r := &trial{Lab: l, t: t, controller: controller, results: measured}
			r.controller.Kubeconfig = l.Kubeconfig("controller", "system:masters")
			r.copyBinary()
			work(r)
		})
		if code != 0 {
			os.Exit(code)
		}
	}
	return measured
}
