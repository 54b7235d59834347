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

const noPeriodicReads = "[LoadBalancer]\nDriftPolicy = off\nHealthInterval = off\n"

func main() {
	pods := flag.Bool("pods", false, "Time pod targets instead, beside the binary that LBC names")
	delays := flag.Bool("delays", false, "Count calls with AWS's real delays instead, beside both")
	flag.Parse()
	compare := compareNodes
	switch {
	case *pods:
		compare = comparePods
	case *delays:
		compare = compareWithDelays
	}
	if !compare() {
		os.Exit(1)
	}
}

// compareNodes reports whether no goal was missed.
func compareNodes() bool {
	var peer results
	if binary := os.Getenv("PEER"); binary != "" {
		peer = best(run("Peer, default flags", lab.Controller{Binary: binary}),
			run("Peer, raised workers", lab.Controller{Binary: binary, Args: raised}))
	}
	return report(os.Stdout, run("This controller", lab.Controller{}), peer)
}

// run gives each half of the work an emulator and a cluster of its own.
func run(title string, controller lab.Controller) results {
	fmt.Println(title)
	controller.Config = noPeriodicReads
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
