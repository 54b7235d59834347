package commands

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

type orphanList struct {
	Orphans []orphanOutcome `json:"orphans"`
}

type orphanOutcome struct {
	inspect.Orphan
	Deleted bool   `json:"deleted"`
	Error   string `json:"error,omitempty"`
}

func newOrphans() *cobra.Command {
	command := &cobra.Command{
		Use: "orphans", Short: "List this cluster's AWS resources that no Service owns", Args: cobra.NoArgs,
		Long: "List the load balancers, target groups, security groups and node rules that\nwere made for this " +
			"cluster and that no Service owns. With --delete, each is\nchecked again just before it is deleted.",
		Example: `  # What has been left behind?
  PROGRAM orphans

  # Delete it, after being asked
  PROGRAM orphans --delete`,
	}
	options := addOptions(command)
	remove := command.Flags().Bool("delete", false, "Delete the orphans")
	yes := command.Flags().BoolP("yes", "y", false, "With --delete, do not ask first")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *remove && options.output.json && !*yes {
			return errors.New("--delete with -o json needs --yes")
		}
		connection, err := options.connect(command)
		if err != nil {
			return err
		}
		orphans, err := inspect.Orphans(command.Context(), connection.view)
		if err != nil {
			return err
		}
		text := command.OutOrStdout()
		if options.output.json {
			text = io.Discard
		}
		printOrphans(text, orphans)
		proven := len(slices.DeleteFunc(slices.Clone(orphans), isSpared))
		question := fmt.Sprintf("Delete %s of cluster %q?", count(proven, "orphan"), connection.view.Cluster.ID)
		deleting := *remove && proven > 0 && (*yes || confirm(command, question))
		outcomes := make([]orphanOutcome, len(orphans))
		for i, orphan := range orphans {
			if outcomes[i].Orphan = orphan; deleting && !isSpared(orphan) {
				outcomes[i].delete(command, connection, text)
			}
		}
		if options.output.json {
			err = printJSON(command.OutOrStdout(), orphanList{outcomes})
		}
		if slices.ContainsFunc(outcomes, func(o orphanOutcome) bool { return o.Error != "" }) {
			return errors.New("not all were deleted; AWS can hold a security group for some minutes, so try again")
		}
		return err
	}
	return command
}

func (o *orphanOutcome) delete(command *cobra.Command, connection *connection, out io.Writer) {
	var err error
	o.Deleted, err = inspect.DeleteOrphan(
		command.Context(), connection.view, connection.environment.AWS.Write, o.Orphan)
	switch {
	case err != nil:
		o.Error = err.Error()
		paragraph(out, "failed  ", o.Error)
	case o.Deleted:
		paragraph(out, "deleted ", string(o.Kind)+" "+o.Name)
	default:
		paragraph(out, "skipped ", string(o.Kind)+" "+o.Name+": it is gone, or in use by now")
	}
}

func printOrphans(out io.Writer, orphans []inspect.Orphan) {
	if len(orphans) == 0 {
		fmt.Fprintln(out, "No orphans.")
		return
	}
	rows := [][]string{{"KIND", "NAME", "MADE FOR"}}
	shortKinds := map[inspect.OrphanKind]string{
		inspect.OrphanClassic: "Classic", inspect.OrphanNLB: "NLB", inspect.OrphanRetained: "Retained",
	}
	serviceOf := map[string]string{}
	for _, orphan := range orphans {
		serviceOf[orphan.Name] = orphan.MadeFor
		// The start of a load balancer's name is enough to match it up by eye.
		madeFor := cmp.Or(serviceOf[orphan.MadeFor], orphan.MadeFor, "-")
		if !strings.Contains(madeFor, "/") && len(madeFor) > 12 {
			madeFor = madeFor[:9] + "..."
		}
		rows = append(rows, []string{cmp.Or(shortKinds[orphan.Kind], string(orphan.Kind)), orphan.Name, madeFor})
		for _, rule := range orphan.Rules {
			rows = append(rows, []string{"", "  " + rule, ""})
		}
	}
	table(out, rows)
	if slices.ContainsFunc(orphans, isUnproven) {
		paragraph(out, "", "Unproven rules have no description, so you may have written them, and --delete spares "+
			"them. Revoke one yourself, or give it a description to take it off this list.")
	}
}

func isSpared(orphan inspect.Orphan) bool {
	return isUnproven(orphan) || orphan.Kind == inspect.OrphanRetained
}

func isUnproven(orphan inspect.Orphan) bool { return orphan.Kind == inspect.OrphanUnprovenRules }

func confirm(command *cobra.Command, question string) bool {
	fmt.Fprint(command.ErrOrStderr(), "\n", question, " [y/N] ")
	// No answer at all is a no as well.
	answer, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
	if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return true
	}
	fmt.Fprintln(command.ErrOrStderr(), "Nothing is deleted.")
	return false
}
