package commands

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/providers/aws"
)

type diagnosis struct {
	Findings []inspect.Finding `json:"findings"`
}

func newDoctor() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Check config, credentials, IAM, RBAC, subnets, nodes and quotas", Args: cobra.NoArgs,
		Long: `Check what the controller needs, and say how to fix what is wrong. It exits
with 1 if a check fails; warnings leave it at 0.

It changes nothing. IAM is checked for the AWS credentials that it finds, so
run it with the controller's: reads by making them, EC2 writes by dry runs.
ELB has no dry run, so its writes are listed and not checked.`,
		Example: `  # Is this cluster ready for the controller?
  PROGRAM doctor --cloud-config cloud.conf

  # Check the controller's RBAC instead of your own
  PROGRAM doctor --as system:cloud-controller-manager`,
	}
	options := addOptions(command)
	options.reviewsAs = true
	as := command.Flag("as")
	as.Hidden = false
	as.Usage = "The user whose RBAC to check, such as system:serviceaccount:NS:NAME; by default the kubeconfig's"
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		found := diagnose(command, options, options.overrides.AuthInfo.Impersonate)
		if options.output.json {
			err = printJSON(command.OutOrStdout(), found)
		} else {
			found.print(command.OutOrStdout())
		}
		if err == nil && found.count(inspect.Fail) > 0 {
			return exitCode(exitFound)
		}
		return err
	}
	return command
}

func diagnose(command *cobra.Command, o *options, as string) diagnosis {
	ctx := command.Context()
	config, rbac := inspect.Check{Name: "config"}, inspect.Check{Name: "rbac"}
	credentials, permissions := inspect.Check{Name: "credentials"}, inspect.Check{Name: "iam"}
	environment := checkConfig(command, &config, o)
	c := checkRBAC(ctx, &rbac, o, as, grantsFor(environment))
	controller := inspect.Check{Name: "controller"}
	if c.client != nil {
		checkLeader(ctx, &controller, c.client, o)
	}
	var surroundings []inspect.Finding
	switch {
	case environment == nil:
		credentials.Add(inspect.Skipped, "Nothing in AWS is checked", "Fix the config first.")
	case !checkCredentials(ctx, &credentials, environment):
		permissions.Add(inspect.Skipped, "IAM, nodes, subnets and quotas are not checked",
			"Fix the credentials first.")
	default:
		checkIAM(ctx, &permissions, environment)
		surroundings = inspect.Checkup(ctx, o.view(command, c, environment))
	}
	return diagnosis{
		slices.Concat(config.Findings, credentials.Findings, permissions.Findings, rbac.Findings, controller.Findings,
			surroundings),
	}
}

// checkLeader also takes the cluster's name from what that controller has published.
func checkLeader(ctx context.Context, check *inspect.Check, client kubernetes.Interface, o *options) {
	published, _ := aws.ReadPublished(ctx, client) // The other checks say what is wrong.
	o.clusterName = cmp.Or(o.clusterName, published.ClusterName)
	leader := inspect.ReadLeader(ctx, client, published.Lease, published.Exists)
	switch message := strings.ToUpper(leader.Message[:1]) + leader.Message[1:]; leader.Status {
	case metav1.ConditionTrue:
		check.Add(inspect.OK, message, "")
	case metav1.ConditionFalse:
		check.Add(inspect.Fail, message,
			"Read the log of the controller's pods. Until one runs, no target follows its node or pod.")
	default:
		check.Add(inspect.Skipped, message, "")
	}
}

// checkConfig returns nil if the controller would not start.
func checkConfig(command *cobra.Command, check *inspect.Check, o *options) *aws.Environment {
	// The file is kept for its second reading, since it may be a pipe.
	var text bytes.Buffer
	if o.cloudConfig != "" {
		file, err := os.Open(o.cloudConfig)
		if err != nil {
			check.Add(inspect.Fail, err.Error(), "Pass the controller's file to --cloud-config.")
			return nil
		}
		defer file.Close()
		if !checkKeys(check, io.TeeReader(file, &text)) {
			return nil
		}
	}
	var environment *aws.Environment
	c, err := o.kubernetes()
	if err == nil && o.cloudConfig == "" {
		environment, err = o.environment(command, c.client, nil)
	} else {
		environment, err = aws.Load(command.Context(), &text, c.client)
	}
	if err != nil {
		check.Add(inspect.Fail, "Cannot tell which cluster this is",
			"Run this on a node of the cluster, or "+err.Error())
		return nil
	}
	cluster := environment.Cluster
	check.Add(inspect.OK, fmt.Sprintf("Cluster %s is in %s, %s", cluster.ID, cluster.VPCID, cluster.Region), "")
	return environment
}

func checkKeys(check *inspect.Check, file io.Reader) (valid bool) {
	_, notes, err := cloudconfig.Read(file)
	for _, note := range notes {
		check.Add(inspect.Warn, note, "Correct it, or remove it.")
	}
	if err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			check.Add(inspect.Fail, problem, "Correct it; the controller does not start with this file.")
		}
	}
	return err == nil
}

func (d diagnosis) count(status inspect.Status) int {
	return len(slices.DeleteFunc(slices.Clone(d.Findings), func(f inspect.Finding) bool {
		return f.Status != status
	}))
}

func (d diagnosis) print(out io.Writer) {
	colors := map[inspect.Status]func(...any) string{
		inspect.OK: green, inspect.Warn: yellow, inspect.Fail: red, inspect.Skipped: bold,
	}
	for i, finding := range d.Findings {
		if i == 0 || finding.Check != d.Findings[i-1].Check {
			fmt.Fprintln(out, bold(finding.Check))
		}
		// Colour goes on after wrapping, as its codes take no room.
		var text strings.Builder
		status := string(finding.Status)
		paragraph(&text, fmt.Sprintf("  %-6s", status), finding.Message)
		fmt.Fprint(out, strings.Replace(text.String(), status, colors[finding.Status](status), 1))
		if finding.Fix != "" {
			paragraph(out, "        Fix: ", finding.Fix)
		}
	}
	fmt.Fprintf(out, "\n%s, %s.\n",
		count(d.count(inspect.Fail), "failure"), count(d.count(inspect.Warn), "warning"))
}
