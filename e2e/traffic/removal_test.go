//go:build linux

package traffic

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var everyTool = map[string]tool{
	"kubectl": kubectlDrain, "karpenter": karpenter, "autoscaler": autoscaler, "command": drainCommand,
}

// removeWith gives each tool a node with its name. That has an NLB, which it shares with worker-1 and its pod.
func (s site) removeWith(tools map[string]tool, holds bool) []*load {
	nodes, names := map[*cluster.Node]tool{}, slices.Sorted(maps.Keys(tools))
	for _, name := range names {
		labels := ""
		if name == "karpenter" {
			labels = "karpenter.sh/nodepool=default"
		}
		nodes[s.AddNode(name, labels)] = tools[name]
	}
	s.deploy("web", 1, onNode("worker-1"))
	s.WaitForNodes(s.Workers...)
	var services []*v1.Service
	for _, name := range names {
		services = append(services, s.expose(name, "web", nlbToNodes,
			lab.Annotate("target-node-selector", v1.LabelHostname+" in (worker-1, "+name+")")))
	}
	for i, service := range services {
		s.waitForHealth(service, "healthy", 2)
		if s.reach(service, client{}); holds && service.Name != "karpenter" {
			s.waitForHolds(s.Workers[i+1], 1)
		}
	}
	loads := s.underLoad(services, func() { s.remove(nodes) })
	for i, l := range loads {
		want(s, "connections have gone through "+names[i], l.sources[s.Workers[i+1].PrivateIP], true)
	}
	return loads
}

func (s site) waitForHolds(node *cluster.Node, count int) {
	s.t.Helper()
	s.WaitUntil(fmt.Sprint(count, " holds on ", node.Name), func() error {
		if running := len(node.Processes("aws-elb-hold")); running != count {
			return fmt.Errorf("%d run", running)
		}
		return nil
	})
}

func TestNoConnectionFailsWhileNodesAreHeld(t *testing.T) {
	onCluster(t, cluster.Options{Workers: 1}, func(s site) { s.wantNoFailure(s.removeWith(everyTool, true)...) })
}

func TestConnectionsFailWithTheHoldOff(t *testing.T) {
	install := func(c *cluster.Cluster) {
		cluster.StaticPod{Config: strings.Replace(c.ShippedConfig(), "HoldNodes = true", "", 1)}.Install(c)
	}
	onCluster(t, cluster.Options{Workers: 1, Install: install}, func(s site) {
		for _, l := range s.removeWith(everyTool, false) {
			// The command waits by itself.
			want(s, "connections through "+l.service.Name+" have failed", len(l.failures) > 0,
				l.service.Name != "command")
		}
	})
}

func TestTheRealKarpenterWaitsForTheHold(t *testing.T) {
	if os.Getenv("LAB_KARPENTER") == "" {
		t.Skip("LAB_KARPENTER is not set")
	}
	onCluster(t, cluster.Options{Workers: 1}, func(s site) {
		s.defineKarpentersKinds()
		s.wantNoFailure(s.removeWith(map[string]tool{"karpenter": realKarpenter}, true)...)
	})
}

// exposeEachKind returns once each kind of load balancer has so many healthy targets.
func (s site) exposeEachKind(deployment string, healthy int) []*v1.Service {

	services := []*v1.Service{
		s.expose("classic", deployment, classic), s.expose("nodes", deployment, nlbToNodes),
		// Its nodes get connections until they fail two checks, and the pods' preStop sleep must outlast those.
		s.expose("local", deployment, nlbToNodes, lab.Local,
			lab.Annotate("healthcheck-interval", "5")), s.expose("pods", deployment, nlbToPods),
	}
	for _, service := range services {
		s.waitForHealth(service, "healthy", healthy)
		s.reach(service, client{})
	}
	return services
}

func TestARollOfAllWorkersLosesNothingThoughTheControllerIsKilled(t *testing.T) {
	onCluster(t, cluster.Options{Workers: 3}, func(s site) {
		old := slices.Clone(s.Workers)
		s.deploy("web", 3, gated)
		services := s.exposeEachKind("web", 3)
		drainAndKill := func(s site, node string) func() bool {
			terminates := kubectlDrain(s, node)
			s.WaitForDrainReason(node, "Draining")
			s.killController()
			return terminates
		}
		loads := s.underLoad(services, func() {
			for i, drain := range []tool{kubectlDrain, drainAndKill, kubectlDrain} {
				s.WaitForNodes(s.AddNode(fmt.Sprint("new-", i+1), ""))
				s.remove(map[*cluster.Node]tool{old[i]: drain})
				s.WaitForRollout("web")
			}
		})
		s.wantNoFailure(loads...)
		s.WaitForTargets(services[0], "new-1", "new-2", "new-3")
		s.WaitForTargets(services[1], "new-1", "new-2", "new-3")
	})
}

// controllerProcess is as much of its name as the kernel keeps.
const controllerProcess = "aws-cloud-contr"

func (s site) killController() {
	pid, err := strconv.Atoi(filepath.Base(s.ControlPlane.Processes(controllerProcess)[0]))
	s.must(err)
	s.must(syscall.Kill(pid, syscall.SIGKILL))
}

var residentKB = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

// drainWatchingTheHold checks what the hold costs while it stands, and that it ends when it is released.
func (s site) drainWatchingTheHold(worker *cluster.Node) {
	const mostMB = 10
	s.waitForHolds(worker, 1)
	drain := s.Kubectl("drain", worker.Name)
	s.WaitForDrainReason(worker.Name, "Draining")
	holds := worker.Processes("aws-elb-hold")
	if !drain.Running() || len(holds) != 1 {
		s.t.Fatalf("the node is not held while it drains: %s", drain.Log())
	}
	status, err := os.ReadFile(holds[0] + "/status")
	s.must(err)
	kilobytes, err := strconv.Atoi(residentKB.FindStringSubmatch(string(status))[1])
	if s.t.Logf("the hold has %d kB resident", kilobytes); err != nil || kilobytes*1024 >= mostMB*1e6 {
		s.t.Errorf("that is not under %d MB", mostMB)
	}

	s.WaitForDrainReason(worker.Name, "Drained")
	released := time.Now()
	// Without its watch, the hold would go on for its grace period, which is longer than this waits.
	s.waitForHolds(worker, 0)
	s.t.Logf("the hold ended %v after the node was seen to be drained", time.Since(released).Round(time.Millisecond))
	want(s, "kubectl's exit code", drain.Wait(), 0)
	worker.Terminate()
}
