package lab

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
)

// Denied returns, once, the actions that controllers were refused because their iam-policy lacks them.
// Any that a test has not collected by its end fail it.
func (l *Lab) Denied() []string { return l.Gateway.TakeDenials() }

func (l *Lab) checkNoneDenied() {
	if denied := l.Denied(); len(denied) > 0 {
		l.t.Fatalf("the controller called %v, which iam-policy does not print for its flags", denied)
	}
}

// endpointFor holds the binary under test, when run as a controller, to the policy that it prints itself.
func (l *Lab) endpointFor(program string, args, policyArgs []string) string {
	l.t.Helper()
	if program != l.Binary() || len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		return l.Gateway.URL()
	}
	flags := append(featureFlags(args), policyArgs...)
	policies := append(l.policyFor(flags...), l.policyFor(append(flags, "--assume-role")...)...)
	var actions []string
	for _, text := range policies {
		var policy struct{ Statement []struct{ Action []string } }
		must(l.t, json.Unmarshal(text, &policy))
		for _, statement := range policy.Statement {
			actions = append(actions, statement.Action...)
		}
	}
	if folder := os.Getenv("LAB_IAM_REQUESTS"); folder != "" {
		return l.Gateway.RestrictedURL(actions, l.logAccesses(folder, policies))
	}
	return l.Gateway.RestrictedURL(actions)
}

// logAccesses writes the policies and then what each call asks of IAM to a new file, for `make check-iam`.
func (l *Lab) logAccesses(folder string, policies []json.RawMessage) gateway.Interceptor {
	file := try(os.CreateTemp(folder, "*.jsonl")).or(l.t)
	l.t.Cleanup(func() { file.Close() })
	must(l.t, json.NewEncoder(file).Encode(policies))
	return func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		for _, access := range l.Gateway.Accesses(ctx, call) {
			_ = json.NewEncoder(file).Encode(access) // The test may have ended.
		}
		return next(ctx, call)
	}
}

// featureFlags picks the controller's flags that iam-policy takes too.
func featureFlags(args []string) (picked []string) {
	taken := []string{"--cloud-config", "--controllers", "--cluster-cidr", "--configure-cloud-routes"}
	for i, arg := range args {
		switch name, _, joined := strings.Cut(arg, "="); {
		case !slices.Contains(taken, name):
		case joined || name == "--configure-cloud-routes":
			picked = append(picked, arg)
		default:
			picked = append(picked, args[i:min(i+2, len(args))]...)
		}
	}
	return picked
}

// policyFor returns none for flags that iam-policy refuses, as it does a bad config or a role that is not set.
func (l *Lab) policyFor(flags ...string) []json.RawMessage {
	l.t.Helper()
	command := exec.Command(l.Binary(), append([]string{"iam-policy"}, flags...)...)
	command.Dir, command.Env = l.dir, l.environment(l.Gateway.URL())
	output, err := command.Output()
	if command.ProcessState.ExitCode() == 2 {
		return nil
	}
	must(l.t, err)
	return []json.RawMessage{output}
}
