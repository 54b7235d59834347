package commands

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

func newPlan() *cobra.Command {
	command := &cobra.Command{
		Use: "plan [NS/SERVICE]", Short: "Show what a sync would change in AWS", Args: cobra.MaximumNArgs(1),
		Long: "Show the steps that a sync would take, with old and new values. Nothing is\n" +
			"changed. The exit code is 0 for no steps, 1 for some, and 2 for an error\n" +
			"or an edit that would be refused.",
		Example: `  # What would swapping the image do?
  PROGRAM plan --cloud-config cloud.conf

  # What would applying these manifests do?
  PROGRAM plan -f service.yaml
  helm template shop ./chart | PROGRAM plan -f -`,
	}
	options := addOptions(command)
	files := command.Flags().StringArrayP("filename", "f", nil,
		"Preview the Services in this YAML or JSON file, a folder of them, or - for standard input; repeatable")
	addNamespaceScope(command)
	command.ValidArgsFunction = options.completeService
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(*files) > 0 && len(args) > 0 {
			return errors.New("give a Service or -f, not both")
		}
		manifests, err := readManifests(*files, command.InOrStdin())
		if err != nil {
			return err
		}
		selected, err := selectObjects(command, options, args)
		if err != nil {
			return err
		}
		if len(*files) > 0 {
			if err := selected.apply(manifests, command.ErrOrStderr()); err != nil {
				return err
			}
		}
		previews, err := selected.Preview(command.Context(), selected.services)
		if err != nil {
			return err
		}
		previews = append(previews, selected.PreviewBindings(command.Context(), selected.bindings)...)
		if !options.output.json {
			printPreviews(command.OutOrStdout(), previews)
		} else if err := printJSON(command.OutOrStdout(), serviceList[inspect.Preview]{previews}); err != nil {
			return err
		}
		return tally(previews).exitCode()
	}
	return command
}

type totals struct{ steps, interrupting, changed, failed int }

func tally(previews []inspect.Preview) (t totals) {
	for _, preview := range previews {
		t.steps += len(preview.Steps)
		t.changed += one(len(preview.Steps) > 0)
		t.failed += one(preview.IsRefused())
		for _, step := range preview.Steps {
			t.interrupting += one(step.Interrupts)
		}
	}
	return t
}

func (t totals) exitCode() exitCode {
	if t.failed > 0 {
		return exitError
	}
	return exitCode(one(t.steps > 0) * exitFound)
}

func printPreviews(out io.Writer, previews []inspect.Preview) {
	for _, preview := range previews {
		if len(preview.Steps)+len(preview.Dormant)+len(preview.Warnings) == 0 && preview.Error == "" {
			continue
		}
		fmt.Fprintln(out, bold(printable(preview.Service)))
		for _, step := range preview.Steps {
			printStep(out, step)
		}
		printDormant(out, "  ", preview.Dormant)
		for _, warning := range preview.Warnings {
			if slices.Contains(preview.Refused, warning) {
				paragraph(out, "  Refused: ", warning)
			} else {
				paragraph(out, "  Warning: ", warning)
			}
		}
		if preview.Error != "" {
			paragraph(out, "  Error: ", preview.Error)
		}
		fmt.Fprintln(out)
	}
	switch t := tally(previews); {
	case len(previews) == 0:
		fmt.Fprintln(out, noServices)
	case t.steps+t.failed == 0:
		fmt.Fprintf(out, "No changes to %s.\n", count(len(previews), "Service"))
	default:
		summary := fmt.Sprintf("%s for %d of %s", count(t.steps, "step"), t.changed, count(len(previews), "Service"))
		if t.interrupting > 0 {
			summary += fmt.Sprintf("; %d marked ! may interrupt traffic", t.interrupting)
		}
		if t.failed > 0 {
			summary += fmt.Sprintf("; %d would be refused", t.failed)
		}
		paragraph(out, "", summary+".")
	}
}

func printDormant(out io.Writer, indent string, values []inspect.DormantValue) {
	for _, value := range values {
		text := value.Description
		if value.RestrictsAccess {
			text += ", which would restrict access"
		}
		paragraph(out, indent+"Dormant: ", text)
	}
}

// mostInstances is how many joining or leaving instances a step lists. JSON has them all.
const mostInstances = 10

func printStep(out io.Writer, step inspect.Step) {
	mark, shade := " ", yellow
	switch step.Action {
	case inspect.Create, inspect.Register, inspect.Authorize, inspect.Adopt, inspect.Publish:
		shade = green
	case inspect.Delete, inspect.Deregister, inspect.Revoke:
		shade = red
	}
	if step.Interrupts {
		mark = red("!")
	}
	preposition := map[inspect.Action]string{
		inspect.Register:   "with ",
		inspect.Deregister: "from ",
		inspect.Authorize:  "on ",
		inspect.Revoke:     "on ",
	}[step.Action]
	fmt.Fprintf(out, "%s %s %s%s\n", mark, shade(string(step.Action)), preposition, printable(step.Resource))
	for i, change := range step.Changes {
		if change.Note != "" && i == mostInstances {
			fmt.Fprintf(out, "      and %d more; -o json lists them all\n", len(step.Changes)-i)
			break
		}
		lead, text := "    ~ ", change.Field+": "+change.Old+" -> "+change.New
		if change.Old == "" {
			lead, text = "    + ", change.Field+": "+change.New
		} else if change.New == "" {
			lead, text = "    - ", change.Field+": "+change.Old
		}
		if change.Note != "" {
			text = change.Old + change.New + " " + strings.TrimPrefix(change.Note, change.Old)
		}
		paragraph(out, lead, text)
	}
}
