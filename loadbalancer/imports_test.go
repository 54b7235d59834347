package loadbalancer

import (
	"go/build"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// impure are the packages that may wait, remember or talk to Kubernetes. Every other one only decides.
var impure = []string{
	"apply", "bindingcontroller", "claims", "drain", "gates", "kube", "observe", "queue", "reconcile", "report",
	"targetcontroller",
	"trigger",
}

var effects = []string{"context", "sync", "k8s.io/client-go", "k8s.io/klog", "k8s.io/utils/clock"}

// Every AWS call takes a context and an input from the SDK, so a package that lacks either can make none.
func TestOnlyObserveAndApplyReachAWS(t *testing.T) {
	for name, imports := range importsByPackage(t) {
		canCall := importsAny(imports, "context") && importsAny(imports, "github.com/aws/aws-sdk-go-v2/service/")
		if want := name == "observe" || name == "apply"; canCall != want {
			t.Errorf("package %s can call AWS: %t, want %t", name, canCall, want)
		}
	}
}

func TestDecidingIsPure(t *testing.T) {
	for name, imports := range importsByPackage(t) {
		if slices.Contains(impure, name) || name == "loadbalancer" || name == "inspect" {
			continue
		}
		for _, path := range imports {
			hasEffects := importsAny([]string{path}, effects...)
			if hasEffects || slices.Contains(impure, filepath.Base(path)) {
				t.Errorf("package %s imports %s", name, path)
			}
		}
	}
}

func TestTheTargetsControllerKnowsOnlyBindings(t *testing.T) {
	imports := importsByPackage(t)
	for _, name := range []string{"targetcontroller", "binding", "targets"} {
		if len(imports[name]) == 0 {
			t.Fatalf("there is no package %s", name)
		}
		for _, path := range imports[name] {
			if slices.Contains([]string{"spec", "record", "replacement", "decide", "balancer"}, filepath.Base(path)) {
				t.Errorf("package %s imports %s", name, path)
			}
		}
	}
}

func importsAny(imports []string, prefixes ...string) bool {
	return slices.ContainsFunc(imports, func(path string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
	})
}

func importsByPackage(t *testing.T) map[string][]string {
	directories, err := filepath.Glob("internal/*")
	if err != nil || len(directories) == 0 {
		t.Fatalf("found no packages: %v", err)
	}
	imports := map[string][]string{}
	for _, directory := range append(directories, ".", "inspect") {
		found, err := build.ImportDir(directory, 0)
		if err != nil {
			t.Fatal(err)
		}
		imports[found.Name] = found.Imports
	}
	return imports
}
