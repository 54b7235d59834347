//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestMain(m *testing.M) {
	if os.Getenv(cluster.IsolatedVariable) == "" {
		fmt.Println("These tests start real nodes, so they run only under make test-cluster.")
		return
	}
	m.Run()
}

// One cluster serves all, as it has this process's network namespace to itself.
func TestRealNodes(t *testing.T) {
	c := cluster.Start(t, 3)
	c.Gateway.Intercept((&gateway.TargetLife{Draining: deregistrationDelay}).Intercept)
	for _, worker := range c.Workers {
		if node := c.Node(worker.Name); node.Labels[v1.LabelTopologyZone] != worker.Zone {
			t.Errorf("the static pod has not initialised %s: %v", worker.Name, node.Labels)
		}
	}
	web := c.CreateService("web", lab.AsNLB, lab.ToPods)
	c.WaitForTargets(web, "worker-1", "worker-2", "worker-3")

	nodePortsReachAPod(c, web)
	aDrainWaitsForTheHoldAndEndsIt(t, c, web)

	c.DeleteServices(web)
}

const deregistrationDelay = 15 * time.Second

func nodePortsReachAPod(c *cluster.Cluster, web *v1.Service) {
	c.Deploy("web", 1, func(d *appsv1.Deployment) {
		pod := &d.Spec.Template.Spec
		pod.TerminationGracePeriodSeconds, pod.Containers[0].Image = new(int64(1)), cluster.Busybox
		pod.Containers[0].Command = []string{"httpd", "-f", "-p", fmt.Sprint(lab.PodPort), "-h", "/etc"}
	})
	c.WaitForRollout("web")
	client := http.Client{Timeout: time.Second}
	for _, worker := range c.Workers {
		c.WaitUntil("an answer through "+worker.Name, func() error {
			response, err := client.Get(fmt.Sprintf("http://%s:%d/hostname", worker.PrivateIP,
				web.Spec.Ports[0].NodePort))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if pod, err := io.ReadAll(response.Body); err != nil || !strings.HasPrefix(string(pod), "web-") {
				return fmt.Errorf("the answer is %q: %w", pod, err)
			}
			return nil
		})
	}
}

var residentKB = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

func aDrainWaitsForTheHoldAndEndsIt(t *testing.T, c *cluster.Cluster, web *v1.Service) {
	const mostMB = 10
	worker := c.Workers[0]
	holds := func(want int) func() error {
		return func() error {
			if got := len(worker.Processes("aws-elb-hold")); got != want {
				return fmt.Errorf("%d run", got)
			}
			return nil
		}
	}
	c.WaitUntil("a hold's process", holds(1))
	drain := c.Kubectl("drain", worker.Name)
	c.WaitForDrainReason(worker.Name, "Draining")
	c.WaitForTargets(web, "worker-2", "worker-3")
	if !drain.Running() || holds(1)() != nil {
		t.Fatalf("the node is not held while it drains: %s", drain.Log())
	}

	status, err := os.ReadFile(worker.Processes("aws-elb-hold")[0] + "/status")
	if err != nil {
		t.Fatal(err)
	}
	kilobytes, err := strconv.Atoi(residentKB.FindStringSubmatch(string(status))[1])
	if t.Logf("the hold has %d kB resident", kilobytes); err != nil || kilobytes*1024 >= mostMB*1e6 {
		t.Errorf("that is not under %d MB", mostMB)
	}

	c.WaitForDrainReason(worker.Name, "Drained")
	released := time.Now()
	// Without its watch, the hold would go on for its grace period, which is longer than this waits.
	c.WaitUntil("the hold's process to end", holds(0))
	t.Logf("the hold ended %v after the node was seen to be drained", time.Since(released).Round(time.Millisecond))
	if drain.Wait() != 0 {
		t.Errorf("kubectl drain has failed: %s", drain.Log())
	}
}
