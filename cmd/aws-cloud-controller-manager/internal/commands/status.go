package commands

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

const statusPollInterval = 2 * time.Second

func newStatus() *cobra.Command {
	command := &cobra.Command{
		Use: "status", Short: "Show whether each Service's load balancer is serving", Args: cobra.NoArgs,
		Long: "Show what the controller has last said of each Service. AWS credentials are\n" +
			"not needed. The exit code is 1 unless every one is known to be serving.",
		Example: `  # Is anything down?
  PROGRAM status -A

  # Follow a rollout
  PROGRAM status -n shop --watch`,
	}
	options := addKubernetesOptions(command)
	everywhere := command.Flags().BoolP("all-namespaces", "A", false, "Show the Services of every namespace")
	watch := command.Flags().BoolP("watch", "w", false, "Go on, and show each Service again when it changes")
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := options.kubernetes()
		if err != nil {
			return err
		}
		if *everywhere {
			c.namespace = metav1.NamespaceAll
		}
		var shown []inspect.ServiceStatus
		showChanges := func(ctx context.Context) (bool, error) {
			statuses, err := inspect.Statuses(ctx, c.client, c.dynamic, c.namespace)
			if err != nil {
				return false, err
			}
			changed := slices.DeleteFunc(slices.Clone(statuses), func(status inspect.ServiceStatus) bool {
				return slices.Contains(shown, status)
			})
			if isFirst := shown == nil; isFirst || len(changed) > 0 {
				err = printStatuses(command.OutOrStdout(), options, changed, *everywhere, isFirst)
			}
			shown = statuses
			return !*watch, err
		}
		err = wait.PollUntilContextCancel(command.Context(), statusPollInterval, true, showChanges)
		isDown := func(status inspect.ServiceStatus) bool { return status.Serving.Status != metav1.ConditionTrue }
		return cmp.Or[error](err, exitCode(one(slices.ContainsFunc(shown, isDown))*exitFound))
	}
	return command
}

func printStatuses(out io.Writer, o *options, statuses []inspect.ServiceStatus, withNamespace, withHeader bool) error {
	if o.output.json {
		return printJSON(out, serviceList[inspect.ServiceStatus]{statuses})
	}
	if len(statuses) == 0 {
		_, err := fmt.Fprintln(out, noServices)
		return err
	}
	rows := [][]string{{"NAMESPACE", "SERVICE", "SERVING", "SYNCED", "HOSTNAME OR PROBLEM"}}
	for _, status := range statuses {
		detail := cmp.Or(status.Hostname, "-")
		for _, condition := range []inspect.Condition{status.Synced, status.Serving} {
			if condition.Status != metav1.ConditionTrue {
				detail = cmp.Or(condition.Message, detail)
			}
		}
		rows = append(rows,
			[]string{
				status.Namespace, status.Name, string(status.Serving.Status), string(status.Synced.Status), detail,
			})
	}
	for i := range rows {
		rows[i] = rows[i][one(!withNamespace):]
	}
	table(out, rows[one(!withHeader):])
	return nil
}
