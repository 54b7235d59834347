package traffic

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var everyTool = map[string]tool{
	"kubectl": kubectlDrain, "karpenter": karpenter, "autoscaler": autoscaler, "command": drainCommand,
}

// removeWithEveryTool has one node for each tool, and one that stays.
func removeWithEveryTool(t *testing.T, holds bool, lag time.Duration) tally {
	c := newCluster(t, deregistrationDelay)
	c.addNode("stays")
	c.addNode("karpenter", lab.Label("karpenter.sh/nodepool", "default"))
	standing := []string{"kubectl", "autoscaler", "command"}
	for _, name := range standing {
		c.addNode(name)
	}
	var controller lab.Controller
	if holds {
		controller.Config = c.AllowHolds()
	}
	c.StartController(controller)
	c.WaitForTargets(c.service, "autoscaler", "command", "karpenter", "kubectl", "stays")
	for _, name := range standing {
		if holds {
			c.WaitForHoldPod(name)
		}
	}
	return c.report(c.underLoad(lag, func() { c.remove(everyTool) }))
}

func (c *cluster) report(result tally) tally {
	for _, node := range slices.Sorted(maps.Keys(result.short)) {
		c.t.Logf("failed through %-12q short: %-12v long-lived: %v", node, result.short[node], result.long[node])
	}
	return result
}

func wantNoFailure(t *testing.T, result tally, nodes ...string) {
	t.Helper()
	for _, counts := range []map[string]count{result.short, result.long} {
		for _, node := range nodes {
			if counts[node].all == 0 {
				t.Errorf("no connection went through %s", node)
			}
		}
		for node, through := range counts {
			if through.failed > 0 {
				t.Errorf("%v connections through %q failed", through, node)
			}
		}
	}
}

func TestNoConnectionFailsWhileNodesAreHeld(t *testing.T) {
	t.Parallel()
	for _, lag := range []time.Duration{0, longestLag} {
		t.Run(fmt.Sprint("lag ", lag), func(t *testing.T) {
			wantNoFailure(t, removeWithEveryTool(t, true, lag), slices.Collect(maps.Keys(everyTool))...)
		})
	}
}

func TestConnectionsFailWithTheHoldOff(t *testing.T) {
	result := removeWithEveryTool(t, false, longestLag)
	for node := range everyTool {
		// The command waits by itself.
		if fails := node != "command"; (result.short[node].failed > 0) != fails ||
			(result.long[node].failed > 0) != fails {
			t.Errorf("through %s, %v short and %v long-lived connections failed", node,
				result.short[node], result.long[node])
		}
	}
}

func TestARollLosesNothingThoughTheControllerIsKilled(t *testing.T) {
	c := newCluster(t, deregistrationDelay)
	old := []string{"old-1", "old-2", "old-3"}
	for _, name := range old {
		c.addNode(name)
	}
	settings := lab.Controller{Config: c.AllowHolds()}
	controller := c.StartController(settings)
	c.WaitForTargets(c.service, old...)
	drainAndKill := func(c *cluster, node string) func() bool {
		terminates := kubectlDrain(c, node)
		c.WaitForDrainReason(node, "Draining")
		controller.Kill()
		c.StartController(settings)
		return terminates
	}
	result := c.underLoad(longestLag, func() {
		for i, drain := range []tool{kubectlDrain, drainAndKill, kubectlDrain} {
			c.addNode(fmt.Sprint("new-", i+1))
			c.WaitForHoldPod(old[i])
			c.remove(map[string]tool{old[i]: drain})
		}
	})
	c.WaitForTargets(c.service, "new-1", "new-2", "new-3")
	wantNoFailure(t, c.report(result), old...)
}
