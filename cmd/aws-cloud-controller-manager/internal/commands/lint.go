package commands

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

// lintFinding is one line of lint's answer. Its JSON is a stable format.
type lintFinding struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Service is empty for a document that cannot be read.
	Service string `json:"service"`
	inspect.LintFinding
}

type linter struct {
	config   cloudconfig.Config
	ignored  []string
	services int
	Findings []lintFinding `json:"findings"`
}

func newLint() *cobra.Command {
	command := &cobra.Command{
		Use: "lint [-f] FILE|DIR|- ...", Short: "Check Services in manifests, with no cluster and no AWS",
		Long: "Show every problem that would keep a new Service from getting its load\n" +
			"balancer, with its file and line. The exit code is 1 if there is one.\n\n" +
			"Each finding ends in its code. To silence one, pass --ignore CODE, or put the\n" +
			`comment "# aws-elb-lint: ignore=CODE" in the Service's document.`,
		Example: `  PROGRAM lint -f deploy/
  helm template shop ./chart | PROGRAM lint -f -`,
	}
	var output outputFormat
	flags := command.Flags()
	files := flags.StringArrayP("filename", "f", nil,
		"A YAML or JSON file, a folder of them, or - for standard input; repeatable")
	configFile := flags.String("cloud-config", "",
		"The controller's cloud config file, if it changes what Services may ask for")
	strict := flags.Bool("strict", false, "Exit with 1 for a warning too")
	ignored := flags.StringSlice("ignore", nil, "Codes of findings to leave out, such as UnknownTLSPolicy")
	flags.VarP(&output, "output", "o", "Print JSON")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		l := linter{ignored: *ignored, Findings: []lintFinding{}}
		if l.config, _, err = readConfig(*configFile); err != nil {
			return err
		}
		if len(args)+len(*files) == 0 {
			return errors.New("name a file or folder with -f")
		}
		for _, name := range append(*files, args...) {
			if err := eachManifestFile(name, command.InOrStdin(), l.lintFile); err != nil {
				return err
			}
		}
		if output.json {
			err = printJSON(command.OutOrStdout(), l)
		} else {
			l.print(command.OutOrStdout())
		}
		failed := l.count(inspect.SeverityError) > 0 || (*strict && l.count(inspect.SeverityWarning) > 0)
		return cmp.Or[error](err, exitCode(one(failed)*exitFound))
	}
	return command
}

func (l *linter) lintFile(name string, text []byte) error {
	// Each document is read by itself, so that one that is broken hides no other's problems.
	var document []byte
	firstLine, line := 1, 1
	for next := range bytes.Lines(text) {
		if bytes.HasPrefix(next, []byte("---")) && len(document) > 0 {
			l.lintDocument(name, firstLine, document)
			document, firstLine = nil, line
		}
		document = append(document, next...)
		line++
	}
	l.lintDocument(name, firstLine, document)
	return nil
}

// ignoreComment silences some codes in one document.
var ignoreComment = regexp.MustCompile(`(?im)#\s*aws-elb-lint:\s*ignore[=\s]\s*([\w, ]+)`)

func (l *linter) lintDocument(file string, firstLine int, document []byte) {
	ignored := slices.Clone(l.ignored)
	for _, comment := range ignoreComment.FindAllSubmatch(document, -1) {
		ignored = append(ignored, strings.Split(string(comment[1]), ",")...)
	}
	add := func(service string, findings ...inspect.LintFinding) {
		for _, finding := range findings {
			if line := firstLine + lineOf(document, service, finding.Message) - 1; !slices.Contains(tidied(ignored),
				strings.ToLower(finding.Code)) {
				l.Findings = append(l.Findings, lintFinding{file, line, service, finding})
			}
		}
	}
	invalid := func(message string) inspect.LintFinding {
		return inspect.LintFinding{Severity: inspect.SeverityError, Code: inspect.CodeInvalid, Message: message}
	}
	var found manifests
	if err := found.read(document); err != nil {
		add("", invalid(strings.TrimLeft(strings.TrimPrefix(err.Error(), "document 1"), ":, ")))
	}
	l.services += len(found.bindings) + len(found.services)
	for _, object := range found.bindings {
		if err := inspect.LintBinding(object, l.config); err != nil {
			add(inspect.BindingPrefix+object.Name, invalid(err.Error()))
		}
	}
	for _, service := range found.services {
		add(service.Name, inspect.Lint(service, l.config)...)
	}
}

func (l *linter) count(severity inspect.Severity) (count int) {
	for _, finding := range l.Findings {
		count += one(finding.Severity == severity)
	}
	return count
}

// print does not wrap, so that editors and CI systems can read each line.
func (l *linter) print(out io.Writer) {
	for _, f := range l.Findings {
		line := fmt.Sprintf("%s:%d: %s: %s [%s]", f.File, f.Line, f.Severity,
			strings.TrimPrefix(f.Service+": "+f.Message, ": "), f.Code)
		fmt.Fprintln(out, strings.ReplaceAll(printable(line), "\n", "; "))
	}
	fmt.Fprintf(out, "%s, %s in %s.\n", count(l.count(inspect.SeverityError), "error"),
		count(l.count(inspect.SeverityWarning), "warning"), count(l.services, "Service"))
}
