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

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/providers/aws"
)

const statusPollInterval = 2 * time.Second

// statusReport is status's answer. Its JSON is a stable format.
type statusReport struct {
	Leader   inspect.Condition       `json:"leader"`
	Services []inspect.ServiceStatus `json:"services"`
}

func (r statusReport) isHealthy() bool {
	isDown := func(status inspect.ServiceStatus) bool { return !status.IsHealthy() }
	return r.Leader.Status != metav1.ConditionFalse && !slices.ContainsFunc(r.Services, isDown)
}

func newStatus() *cobra.Command {
	command := &cobra.Command{
		Use: "status [[NS/]SERVICE ...]", Short: "Show whether each Service's load balancer is serving",
		Long: "Show what the controller has last said of each Service and TargetGroupBinding.\n" +
			"AWS credentials are not needed. The exit code is 1 if no controller leads, or\n" +
			"if a Service is not known to be serving, is refused, or fails to sync.",
		Example: `  # Is anything down?
  PROGRAM status -A

  # Follow a rollout
  PROGRAM status shop/web --watch`,
	}
	options := addKubernetesOptions(command)
	everywhere := command.Flags().BoolP(allNamespaces, "A", false, "Show the Services of every namespace")
	watch := command.Flags().BoolP("watch", "w", false, "Go on, and show each Service again when it changes")
	command.ValidArgsFunction = options.completeService
	command.RunE = func(command *cobra.Command, args []string) error {
		c, err := options.kubernetes()
		if err != nil {
			return err
		}
		var shown statusReport
		showChanges := func(ctx context.Context) (bool, error) {
			now, err := readStatus(ctx, c, args, *everywhere)
			if err != nil {
				return false, err
			}
			changed := statusReport{now.Leader,
				slices.DeleteFunc(slices.Clone(now.Services), func(status inspect.ServiceStatus) bool {
					return slices.Contains(shown.Services, status)
				})}
			if isFirst := shown.Services == nil; isFirst || len(changed.Services) > 0 {
				err = printStatuses(command.OutOrStdout(), options, changed, *everywhere, isFirst)
			}
			if now.Leader != shown.Leader && now.Leader.Reason == inspect.LeaseHidden {
				paragraph(command.ErrOrStderr(), "Note: ", now.Leader.Message)
			}
			shown = now
			return !*watch, err
		}
		err = wait.PollUntilContextCancel(command.Context(), statusPollInterval, true, showChanges)
		return cmp.Or[error](err, exitCode(one(!shown.isHealthy())*exitFound))
	}
	return command
}

// readStatus returns that of the named objects, or with none of all in the namespace.
func readStatus(ctx context.Context, c cluster, names []string, everywhere bool) (r statusReport, err error) {
	published, err := aws.ReadPublished(ctx, c.client)
	if err != nil {
		return r, err
	}
	var config *cloudconfig.LoadBalancer
	if published.Exists {
		config = &published.Config.LoadBalancer
	}
	namespace := c.namespace
	isQualified := func(name string) bool { return objectKey(name, c.namespace).Namespace != c.namespace }
	if everywhere || slices.ContainsFunc(names, isQualified) {
		namespace = metav1.NamespaceAll
	}
	if r.Services, err = inspect.Statuses(ctx, c.client, c.dynamic, config, namespace); err != nil {
		return r, inspect.WithRoleAdvice(err)
	}
	if len(names) > 0 {
		if r.Services, err = onlyNamed(r.Services, names, c.namespace); err != nil {
			return r, err
		}
	}
	if r.Leader = inspect.ReadLeader(ctx, c.client, published.Lease,
		published.Exists); r.Leader.Status == metav1.ConditionFalse {
		for i, status := range r.Services {
			r.Services[i] = status.Unattended(r.Leader)
		}
	}
	return r, nil
}

func onlyNamed(all []inspect.ServiceStatus, names []string, namespace string) (named []inspect.ServiceStatus, _ error) {
	for _, name := range names {
		key := objectKey(name, namespace)
		at := slices.IndexFunc(all, func(status inspect.ServiceStatus) bool {
			return status.Namespace == key.Namespace && status.Name == key.Name
		})
		if at < 0 {
			return nil, fmt.Errorf("%s is not there, or has no load balancer of this controller's", key)
		}
		named = append(named, all[at])
	}
	return named, nil
}

func printStatuses(out io.Writer, o *options, r statusReport, withNamespace, withHeader bool) error {
	if o.output.json {
		return printJSON(out, r)
	}
	if r.Leader.Status == metav1.ConditionFalse {
		defer paragraph(out, "Error: ", r.Leader.Message+". Until one does, no target follows its node or pod.")
	}
	statuses := r.Services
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
