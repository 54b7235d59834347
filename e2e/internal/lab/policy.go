package lab

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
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
	return l.Gateway.RestrictedURL(append(l.allowedBy(flags...), l.allowedBy(append(flags, "--assume-role")...)...))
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

// allowedBy returns nothing for flags that iam-policy refuses, as it does a bad config or a role that is not set.
func (l *Lab) allowedBy(flags ...string) (actions []string) {
	l.t.Helper()
	command := exec.Command(l.Binary(), append([]string{"iam-policy"}, flags...)...)
	command.Dir, command.Env = l.dir, l.environment(l.Gateway.URL())
	output, err := command.Output()
	if command.ProcessState.ExitCode() == 2 {
		return nil
	}
	must(l.t, err)
	var policy struct{ Statement []struct{ Action []string } }
	must(l.t, json.Unmarshal(output, &policy))
	for _, statement := range policy.Statement {
		actions = append(actions, statement.Action...)
	}
	return actions
}
