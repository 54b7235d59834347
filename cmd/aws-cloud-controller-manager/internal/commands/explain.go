package commands

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

func newExplain() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [NS/SERVICE]",
		Short: "Show why each node or pod does or does not get a Service's traffic",
		Args:  cobra.MaximumNArgs(1),
		Long: "Show the verdict on each node or pod, beside what AWS has registered.\n" +
			"Without a Service, show all. Name a binding as [NS/]targetgroupbinding/NAME.\n" +
			"Nothing is changed.",
		Example: `  # Why does a node get none of this Service's traffic?
  PROGRAM explain shop/web

  # Which Services send traffic to this node?
  PROGRAM explain --node ip-10-0-1-5.ec2.internal`,
	}
	options := addOptions(command)
	node := command.Flags().String("node", "", "Show only this node, given by name or instance ID")
	addNamespaceScope(command)
	command.ValidArgsFunction = options.completeService
	_ = command.RegisterFlagCompletionFunc("node", options.completeNode) // It fails only for an unknown flag.
	command.RunE = func(command *cobra.Command, args []string) error {
		selected, err := selectObjects(command, options, args)
		if err != nil {
			return err
		}
		if *node != "" && !selected.HasNode(*node) {
			return fmt.Errorf("there is no Node with the name or instance ID %q", *node)
		}
		explanations := append(selected.Explain(command.Context(), selected.services),
			selected.ExplainBindings(command.Context(), selected.bindings)...)
		if *node != "" {
			for _, explanation := range explanations {
				explanations = append(explanations, explanation.Backends...)
			}
		}
		for i := range explanations {
			explanations[i].Nodes = slices.DeleteFunc(explanations[i].Nodes, func(n inspect.NodeVerdict) bool {
				return *node != "" && n.Name != *node && n.InstanceID != *node
			})
			explanations[i].Pods = slices.DeleteFunc(explanations[i].Pods, func(pod inspect.PodVerdict) bool {
				return *node != "" && pod.Node != *node
			})
		}
		switch out := command.OutOrStdout(); {
		case options.output.json && len(args) == 1:
			err = printJSON(out, explanations[0])
		case options.output.json:
			err = printJSON(out, serviceList[inspect.Explanation]{explanations})
		case len(explanations) == 0:
			fmt.Fprintln(out, noServices)
		case *node != "":
			printNode(out, explanations)
		default:
			for i, explanation := range explanations {
				if i > 0 {
					fmt.Fprintln(out)
				}
				printService(out, explanation)
			}
		}
		isIncomplete := func(explanation inspect.Explanation) bool { return explanation.Error != "" }
		return cmp.Or[error](err, exitCode(one(slices.ContainsFunc(explanations, isIncomplete))*exitError))
	}
	return command
}

const noServices = "No Service has a load balancer of this controller's."

type serviceList[T any] struct {
	Services []T `json:"services"`
}

// footnotes keep a table within 80 columns, and say once what holds for many nodes.
type footnotes []footnote

type footnote struct{ detail, fix string }

func (f *footnotes) row(first string, node inspect.NodeVerdict) []string {
	target, inAWS := "no", cmp.Or(node.Health, "absent")
	if node.Target {
		target = "yes"
	}
	if inAWS == "unknown" {
		inAWS = "registered"
	}
	if node.Reason == "" {
		return []string{first, target, inAWS}
	}
	note := footnote{node.Detail, node.Fix}
	if !slices.Contains(*f, note) {
		*f = append(*f, note)
	}
	return []string{first, target, inAWS, fmt.Sprintf("%s [%d]", node.Reason, slices.Index(*f, note)+1)}
}

func (f footnotes) print(out io.Writer) {
	for i, note := range f {
		if i == 0 {
			fmt.Fprintln(out)
		}
		lead := fmt.Sprintf("[%d] ", i+1)
		paragraph(out, lead, note.detail)
		if note.fix != "" {
			paragraph(out, fmt.Sprintf("%*sTo change: ", len(lead), ""), note.fix)
		}
	}
}

func printService(out io.Writer, explanation inspect.Explanation) {
	if explanation.Kind == "" {
		paragraph(out, explanation.Service+": ", "cannot be read: "+explanation.Error)
		return
	}
	fmt.Fprintf(out, "%s: %s %s\n",
		explanation.Service, explanation.Kind, cmp.Or(explanation.LoadBalancer, "(not created yet)"))
	if explanation.Pods != nil {
		printPods(out, explanation.Pods)
	} else if explanation.Error == "" || len(explanation.Nodes) > 0 {
		printNodes(out, explanation.Nodes)
	}
	for _, port := range explanation.Ports {
		printPort(out, port)
	}
	for _, other := range explanation.Others {
		paragraph(out, "Replacement: ", other.Stage+"; "+other.WaitsFor)
	}
	printDormant(out, "", explanation.Dormant)
	for _, warning := range explanation.Warnings {
		paragraph(out, "Warning: ", warning)
	}
	if explanation.Error != "" {
		paragraph(out, "Error: ", explanation.Error)
	}
	for _, backend := range explanation.Backends {
		fmt.Fprint(out, "\nIt forwards to ")
		printService(out, backend)
	}
}

func printPort(out io.Writer, port inspect.PortHealth) {
	text := cmp.Or(port.Problem, fmt.Sprintf("%d of %d healthy", port.Healthy, port.Registered))
	if port.Problem == "" && len(port.Reasons) > 0 {
		text += "; of the others AWS says " + strings.Join(port.Reasons, " or ")
	}
	if port.LikelyCause != "" {
		text += ". Likely cause: " + port.LikelyCause
	}
	paragraph(out, fmt.Sprintf("Port %d: ", port.Port), text+".")
}

func printPods(out io.Writer, pods []inspect.PodVerdict) {
	var notes footnotes
	rows := [][]string{{"POD", "ADDRESS", "TARGET", "IN AWS", "REASON"}}
	var targets, registered, healthy int
	for _, pod := range pods {
		rows = append(rows, notes.podRow(cmp.Or(pod.Name, "-"), pod))
		targets += one(pod.Target)
		registered += one(pod.Registered)
		healthy += one(pod.Health == "healthy")
	}
	table(out, padded(rows))
	fmt.Fprintf(out, "%s; AWS has %d registered, %d healthy.\n", count(targets, "target"), registered, healthy)
	notes.print(out)
}

func (f *footnotes) podRow(first string, pod inspect.PodVerdict) []string {
	row := f.row(first, inspect.NodeVerdict{
		Target: pod.Target, Reason: pod.Reason, Detail: pod.Detail, Health: pod.Health,
	})
	return slices.Insert(row, 1, net.JoinHostPort(pod.Address, fmt.Sprint(pod.TargetPort)))
}

func printNodes(out io.Writer, nodes []inspect.NodeVerdict) {
	// In a long table, the nodes that need explaining end up on the last screen.
	rank := func(n inspect.NodeVerdict) int {
		return slices.Index([]bool{n.Reason == "" && n.Health == "healthy", n.Target, true}, true)
	}
	nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b inspect.NodeVerdict) int {
		return rank(a) - rank(b)
	})
	var notes footnotes
	rows := [][]string{{"NODE", "TARGET", "IN AWS", "REASON"}}
	var targets, registered, healthy int
	for _, node := range nodes {
		rows = append(rows, notes.row(cmp.Or(node.Name, node.InstanceID), node))
		targets += one(node.Target)
		registered += one(node.Registered)
		healthy += one(node.Health == "healthy")
	}
	domain := fitNames(rows)
	table(out, padded(rows))
	if domain != "" {
		fmt.Fprintf(out, "Names that end in a dot go on with %s.\n", domain)
	}
	fmt.Fprintf(out, "%s of %s; AWS has %d registered, %d healthy.\n",
		count(targets, "target"), count(len(nodes), "node"), registered, healthy)
	notes.print(out)
}

// fitNames cuts the longest name's domain from the first column, if the table is too wide with it.
func fitNames(rows [][]string) (domain string) {
	widths, longest := make([]int, len(rows[0])), ""
	for _, row := range rows {
		if len(row[0]) > len(longest) {
			longest = row[0]
		}
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
	}
	width := -columnGap
	for _, column := range widths {
		width += column + columnGap
	}
	if _, domain, _ = strings.Cut(longest, "."); width <= pageWidth || domain == "" {
		return ""
	}
	for _, row := range rows {
		if host, cut := strings.CutSuffix(row[0], "."+domain); cut {
			row[0] = host + "."
		}
	}
	return domain
}

func printNode(out io.Writer, explanations []inspect.Explanation) {
	var notes footnotes
	rows := [][]string{{"SERVICE", "TARGET", "IN AWS", "REASON"}}
	for _, explanation := range explanations {
		for _, node := range explanation.Nodes {
			rows = append(rows, notes.row(explanation.Service, node))
		}
		for _, pod := range explanation.Pods {
			row := notes.podRow(explanation.Service+" "+pod.Name, pod)
			rows = append(rows, slices.Delete(row, 1, 2))
		}
	}
	table(out, padded(rows))
	notes.print(out)
	for _, explanation := range explanations {
		if explanation.Error != "" {
			paragraph(out, "Error: ", explanation.Service+": "+explanation.Error)
		}
	}
}

// padded fills short rows, as a column ends at the first row that lacks it.
func padded(rows [][]string) [][]string {
	for i := range rows {
		for len(rows[i]) < len(rows[0]) {
			rows[i] = append(rows[i], "-")
		}
	}
	return rows
}

func one(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
