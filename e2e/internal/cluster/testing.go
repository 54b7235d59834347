//go:build linux

package cluster

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// isolateVariable holds the path of the built e2e/isolate. The Makefile sets it.
const isolateVariable = "LAB_ISOLATE"

// Test runs body on a new cluster. A cluster needs the namespaces to itself, so the test binary runs again in new
// ones, for this one top-level test.
func Test(t *testing.T, options Options, body func(*Cluster)) {
	if os.Getenv(IsolatedVariable) != "" {
		body(Start(t, options))
		return
	}
	if os.Getenv(isolateVariable) == "" {
		t.Skip("it starts real nodes, so it runs only under its make target")
	}
	t.Parallel()
	pattern := "^" + t.Name() + "$"
	if _, subtests, found := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); found {
		pattern += "/" + subtests
	}
	output, err := exec.CommandContext(t.Context(), os.Getenv(isolateVariable), os.Args[0],
		"-test.run="+pattern, "-test.v", "-test.parallel=24").CombinedOutput()
	if t.Log("\n" + string(output)); err != nil {
		t.Error(err)
	}
}
