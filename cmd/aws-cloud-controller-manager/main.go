// Command aws-cloud-controller-manager runs Kubernetes's cloud controllers against AWS.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client and work queue metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // the build info metric

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/cmd/aws-cloud-controller-manager/internal/commands"
)

const program = "aws-cloud-controller-manager"

// kubectl runs a plugin, and its shell completion, by these names.
const (
	plugin           = "kubectl-aws_elb"
	pluginCompletion = "kubectl_complete-aws_elb"
)

func main() {
	if name := filepath.Base(os.Args[0]); name == plugin || name == pluginCompletion {
		args := os.Args[1:]
		if name == pluginCompletion {
			args = append([]string{cobra.ShellCompRequestCmd}, args...)
		}
		os.Exit(commands.Run(context.Background(), commands.New("kubectl aws-elb"), args))
	}
	// The controller manager takes only flags, so a first word names a subcommand.
	subcommands := commands.New(program)
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		os.Exit(commands.Run(context.Background(), subcommands, os.Args[1:]))
	}
	command, err := newManagerCommand()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	command.Long += "\n\nCommands, each with its own --help:"
	for _, subcommand := range subcommands.Commands() {
		if !subcommand.Hidden {
			command.Long += fmt.Sprintf("\n  %-12s%s", subcommand.Name(), subcommand.Short)
		}
	}
	os.Exit(cli.Run(command))
}
