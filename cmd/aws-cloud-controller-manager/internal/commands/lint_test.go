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
	for _, text := range []string{
		faultyManifests, "\ufeff" + strings.ReplaceAll(faultyManifests, "\n", "\r\n"),
		strings.ReplaceAll(faultyManifests, "\n", "\r"),
	} {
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

func nlbWith(annotation, spec string) string {
	return `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    service.beta.kubernetes.io/aws-load-balancer-ssl-cert: arn:aws:acm:us-east-1:123456789012:certificate/a
    service.beta.kubernetes.io/aws-load-balancer-` + annotation + `
spec: {type: LoadBalancer, ports: [{port: 443}]` + spec + "}\n"
}

func TestLintFindsSlipsAndIsSilencedByTheirCodes(t *testing.T) {
	for _, c := range []struct{ manifest, code, names string }{
		{nlbWith("attributes: deletion_protecton.enabled=true", ""), "UnknownAttribute", "deletion_protection.enabled"},
		{
			nlbWith("target-group-attributes: deregistration_delay.timeout_second=5", ""),
			"UnknownAttribute", "deregistration_delay.timeout_seconds",
		},
		{
			nlbWith("ssl-negotiation-policy: ELBSecurityPolicy-TLS13-1-2-2021-07", ""),
			"UnknownTLSPolicy", "ELBSecurityPolicy-TLS13-1-2-2021-06",
		},
		{nlbWith("scheme: internal", ", loadBalancerClass: service.k8s.aws/nbl"), "Skipped", "service.k8s.aws/nlb"},
	} {
		got, code := lint(t, c.manifest, "-")
		if code != exitFound || !strings.HasSuffix(got[0], "["+c.code+"]") || !strings.Contains(got[0], c.names) {
			t.Errorf("%s: exit code %d, and %q", c.code, code, got)
		}
		if got, code := lint(t, c.manifest, "--strict", "--ignore", "Other, "+strings.ToLower(c.code), "-"); code != 0 {
			t.Errorf("with --ignore: exit code %d, and %q", code, got)
		}
		silenced := "# aws-elb-lint: ignore=" + c.code + "\r\n" + c.manifest
		if got, _ := lint(t, silenced+"---\n"+c.manifest, "-"); len(got) != 2 || !strings.HasPrefix(got[1], "1 error") {
			t.Errorf("a comment must silence its own document alone: %q", got)
		}
	}
}

func TestLintSaysWhatItSkipped(t *testing.T) {
	got, code := lint(t, nlbWith("scheme: internal", ", loadBalancerClass: example.com/metal"), "--strict", "-")
	if code != 0 || !strings.Contains(got[0], `note: web: skipped, as its loadBalancerClass "example.com/metal"`) {
		t.Errorf("exit code %d, and %q", code, got)
	}
}
