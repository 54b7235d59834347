//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
)

// The tests run once as each of these users, and testdata/kinds.yaml gives a user's Services their kind.
const classic, nodes, pods = "classic", "nlb-nodes", "nlb-pods"

// impossible lists the tests that AWS's load balancers cannot pass. docs/testing.md gives the reasons.
var impossible = map[string][]string{
	"type and ports of a UDP service":   {classic, nodes, pods},
	"session affinity":                  {classic},
	"without NodePort":                  {classic, nodes},
	"preserve UDP traffic":              {classic, nodes, pods},
	"should work for type=LoadBalancer": {classic, nodes, pods},
	"should work from pods":             {classic, nodes, pods},
}

// atOnce is how many tests two cores can carry. They mostly wait.
const atOnce = 18

func TestConformance(t *testing.T) {
	cluster.Test(t, cluster.Options{Workers: 3, Images: []string{"agnhost"}}, func(c *cluster.Cluster) {
		chooseKindsByUser(c)
		specs := runUpstream(t, c, classic, `\[sig-network\] LoadBalancers`, "--ginkgo.dry-run")
		// The longest go first.
		slices.SortStableFunc(specs, func(a, b spec) int {
			return strings.Count(b.LeafNodeText, "rolling update") - strings.Count(a.LeafNodeText, "rolling update")
		})
		turns := make(chan struct{}, atOnce)
		var running sync.WaitGroup
		for _, upstream := range specs {
			for _, kind := range []string{classic, nodes, pods} {
				turns <- struct{}{}
				running.Go(func() {
					defer func() { <-turns }()
					t.Run(kind+" "+upstream.LeafNodeText, func(t *testing.T) { check(t, c.For(t), kind, upstream) })
				})
			}
		}
		running.Wait()
		if len(specs) == 0 {
			t.Error("no upstream test was found")
		}
		c.WaitForHostnames()
		c.NothingLeft()
	})
}

// check also runs what cannot pass, so that the list of those stays true.
func check(t *testing.T, c *cluster.Cluster, kind string, upstream spec) {
	canPass, flags := true, []string{"--ginkgo.timeout=40m"}
	for words, kinds := range impossible {
		if strings.Contains(upstream.LeafNodeText, words) && slices.Contains(kinds, kind) {
			canPass, flags = false, []string{"--ginkgo.timeout=4m"}
		}
	}
	result := runUpstream(t, c, kind, `\[sig-network\] LoadBalancers.*`+regexp.QuoteMeta(upstream.LeafNodeText),
		flags...)[0]
	t.Log(result.State, result.Failure.Message)
	if passed := result.State == "passed"; passed != canPass {
		t.Errorf("it has passed: %t, and can pass: %t\n%s", passed, canPass, result.CapturedGinkgoWriterOutput)
	}
}

// spec is a test in Ginkgo's report.
type spec struct {
	LeafNodeText, State, CapturedGinkgoWriterOutput string
	NumAttempts                                     int
	Failure                                         struct{ Message string }
}

// runUpstream returns the tests that were chosen.
func runUpstream(t *testing.T, c *cluster.Cluster, user, focus string, flags ...string) []spec {
	reportFile := c.WriteFile(nil)
	command := exec.CommandContext(t.Context(), c.Program(t, "conformance"), append(flags,
		"--kubeconfig="+c.Kubeconfig(user, "system:masters"), "--kubectl-path="+c.Program(t, "kubectl"),
		"--num-nodes=3", "--ginkgo.focus="+focus, "--ginkgo.json-report="+reportFile, "--test.timeout=0")...)
	command.Env = []string{"KUBE_TEST_REPO_LIST=" + c.WriteFile([]byte("promoterE2eRegistry: localhost\n"))}
	output, _ := command.CombinedOutput() // The report has the outcome.
	text, err := os.ReadFile(reportFile)
	var reports []struct{ SpecReports []spec }
	if err := errors.Join(err, json.Unmarshal(text, &reports)); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return slices.DeleteFunc(reports[0].SpecReports, func(s spec) bool {
		return s.LeafNodeText == "" || s.NumAttempts == 0 && s.State == "skipped"
	})
}

func chooseKindsByUser(c *cluster.Cluster) {
	c.Apply(filepath.Join("testdata", "kinds.yaml"))
	kubeconfig := c.Kubeconfig(pods, "system:masters")
	c.WaitUntil("the admission policy", func() error {
		probe := c.Kubectl("--kubeconfig="+kubeconfig, "create", "service", "clusterip", "probe", "--tcp=80",
			"--dry-run=server", "--output=yaml")
		if probe.Wait(); !strings.Contains(probe.Log(), "nlb-target-type: ip") {
			return fmt.Errorf("a Service is made as %s", probe.Log())
		}
		return nil
	})
}
