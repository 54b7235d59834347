//go:build linux

// Cluster starts real nodes around the controller's image, and gives a shell among them. Run it with make cluster.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const instructions = `
The cluster was ready after %v, and ends with this shell. Try:

  kubectl get nodes -o wide
  kubectl get pods -A
  kubectl create deployment web --replicas 3 --image %s
  kubectl expose deployment web --type LoadBalancer --port 80 --target-port 8080
  aws-cloud-controller-manager explain web
  curl $(kubectl get service web -o jsonpath='{.status.loadBalancer.ingress[0].hostname}')
  kubectl drain worker-1

A new load balancer answers after about 20 s, once its targets have passed their health checks.

`

func main() {
	os.Exit(lab.Main(func(t lab.T) {
		fmt.Println("Starting the control plane, the AWS emulator and four nodes.")
		began := time.Now()
		c := cluster.Start(t, cluster.Options{Workers: 3})
		fmt.Printf(instructions, time.Since(began).Round(time.Second), cluster.Echo)

		// Ctrl-C now belongs to the shell.
		signal.Reset(os.Interrupt)
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		shell := exec.Command("bash", "--norc")
		shell.Stdin, shell.Stdout, shell.Stderr = os.Stdin, os.Stdout, os.Stderr
		shell.Env = append(c.ShellEnvironment(), "TERM="+os.Getenv("TERM"), "PS1=cluster$ ")
		_ = shell.Run() // Its exit code is that of whatever was typed last.
	}))
}
