// Package e2e tests the built binary against a real kube-apiserver and an AWS emulator.
package e2e

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var shared *lab.Shared

func TestMain(m *testing.M) {
	testsCode := 0
	labCode := lab.Main(func(t lab.T) {
		shared = lab.StartShared(t)
		testsCode = m.Run()
	})
	os.Exit(max(labCode, testsCode))
}

func newLab(t *testing.T) *lab.Lab {
	t.Helper()
	t.Parallel()
	return shared.New(t)
}

// bothKinds creates a Classic Service and an NLB Service.
func bothKinds(l *lab.Lab, edits ...lab.ServiceEdit) []*v1.Service {
	return []*v1.Service{
		l.CreateService("classic", edits...),
		l.CreateService("nlb", append([]lab.ServiceEdit{lab.AsNLB}, edits...)...),
	}
}

func waitForTargets(t *testing.T, l *lab.Lab, services []*v1.Service, nodes ...string) {
	t.Helper()
	for _, service := range services {
		l.WaitForTargets(service, nodes...)
	}
}

func equal[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// must unwraps the results of a call that the test needs to succeed: must(call())(t).
func must[V any](value V, err error) func(*testing.T) V {
	return func(t *testing.T) V {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
