package commands

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const faultyManifests = `# Source: shop/templates/web.yaml
apiVersion: v1
kind: Service
metadata:
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval: "1"
    service.beta.kubernetes.io/aws-load-balancer-alpnpolicy: x
  name: web
spec:
  type: LoadBalancer
  loadBalancerSourceRanges: [office]
  ports: [{port: 80}]
---
# Source: shop/templates/empty.yaml
---
apiVersion: v1
kind: Service
metadata: {name: typo}
spec:
  prots: []
---
apiVersion: v1
kind: Service
  broken: [
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: fine}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
  - apiVersion: v1
    kind: Service
    metadata: {name: dns}
    spec:
      type: LoadBalancer
      ports: [{port: 53, protocol: UDP}]
`

func lint(t *testing.T, stdin string, args ...string) (lines []string, code int) {
	var out strings.Builder
	root := New("ccm")
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetIn(strings.NewReader(stdin))
	code = Run(t.Context(), root, append([]string{"lint"}, args...))
	return strings.Split(strings.TrimSpace(out.String()), "\n"), code
}

func TestLintNamesEveryProblemWithItsLine(t *testing.T) {
	want := []string{
		"-:7: error: web: annotation healthcheck-interval", "-:12: error: web: spec.loadBalancerSourceRanges",
		"-:8: warning: web: annotation", `-:21: error: unknown field "spec.prots"`, "-:25: error: ",
		"-:36: error: dns: port 53", "5 errors, 1 warning in 3 Services.",
	}
	for _, text := range []string{faultyManifests, "\ufeff" + strings.ReplaceAll(faultyManifests, "\n", "\r\n")} {
		got, code := lint(t, text, "-f", "-")
		if code != exitFound || len(got) != len(want) {
			t.Fatalf("exit code %d, and:\n%s", code, strings.Join(got, "\n"))
		}
		for i := range want {
			if !strings.HasPrefix(got[i], want[i]) {
				t.Errorf("got %q, want %q", got[i], want[i])
			}
		}
	}
}

func TestLintReadsAFolder(t *testing.T) {
	if got, code := lint(t, "", "--strict", "../../../../deploy/examples"); code != 0 ||
		strings.Contains(got[0], " 0 Services") {
		t.Errorf("the examples: exit code %d, and %q", code, got)
	}
	folder := t.TempDir()
	for name, text := range map[string]string{"values.yaml": "replicas: 2",
		"notes.txt": faultyManifests, "web.yml": faultyManifests} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := lint(t, "", "-f", folder); len(got) != 7 ||
		!strings.HasPrefix(got[0], filepath.Join(folder, "web.yml:7: ")) {
		t.Errorf("got %q", got)
	}
}
