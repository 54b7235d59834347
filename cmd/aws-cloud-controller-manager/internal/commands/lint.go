package commands

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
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
	Service  string `json:"service"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

const (
	severityError   = "error"
	severityWarning = "warning"
)

type linter struct {
	config   cloudconfig.Config
	services int
	Findings []lintFinding `json:"findings"`
}

func newLint() *cobra.Command {
	command := &cobra.Command{
		Use: "lint [-f] FILE|DIR|- ...", Short: "Check Services in manifests, with no cluster and no AWS",
		Long: "Show every problem that would keep a new Service from getting its load\n" +
			"balancer, with its file and line. The exit code is 1 if there is one.",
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
	flags.VarP(&output, "output", "o", "Print JSON")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		l := linter{Findings: []lintFinding{}}
		if l.config, _, err = readConfig(*configFile); err != nil {
			return err
		}
		if len(args)+len(*files) == 0 {
			return errors.New("name a file or folder with -f")
		}
		for _, name := range append(*files, args...) {
			if err := l.lintPath(name, command.InOrStdin()); err != nil {
				return err
			}
		}
		if output.json {
			err = printJSON(command.OutOrStdout(), l)
		} else {
			l.print(command.OutOrStdout())
		}
		failed := l.count(severityError) > 0 || (*strict && len(l.Findings) > 0)
		return cmp.Or[error](err, exitCode(one(failed)*exitFound))
	}
	return command
}

// mayHoldService passes UTF-16 too, which is then refused by name.
var mayHoldService = regexp.MustCompile(`(?i)kind["']?\s*:\s*["']?(Service(List)?|TargetGroupBinding)\b|\x00`)

// lintPath skips those of a folder's files that are no manifests of Services, such as a chart's values.
func (l *linter) lintPath(root string, stdin io.Reader) error {
	if root == "-" {
		return l.lintFile(root, stdin, false)
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case entry.IsDir(), path != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)):
			return nil
		}
		return l.lintFile(path, nil, path != root)
	})
}

func (l *linter) lintFile(name string, stdin io.Reader, isInFolder bool) error {
	text, err := readManifestText(name, stdin)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if isInFolder && !mayHoldService.Match(text) {
		return nil
	}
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

func (l *linter) lintDocument(file string, firstLine int, document []byte) {
	add := func(service, severity string, messages ...string) {
		for _, message := range messages {
			line := firstLine + lineOf(document, service, message) - 1
			l.Findings = append(l.Findings, lintFinding{file, line, service, severity, message})
		}
	}
	var found manifests
	if err := found.read(document); err != nil {
		add("", severityError, strings.TrimLeft(strings.TrimPrefix(err.Error(), "document 1"), ":, "))
	}
	for _, object := range found.bindings {
		l.services++
		if err := inspect.LintBinding(object, l.config); err != nil {
			add(inspect.BindingPrefix+object.Name, severityError, err.Error())
		}
	}
	for _, service := range found.services {
		l.services++
		problems, warnings := inspect.Lint(service, l.config)
		add(service.Name, severityError, problems...)
		add(service.Name, severityWarning, warnings...)
	}
}

func (l *linter) count(severity string) (count int) {
	for _, finding := range l.Findings {
		count += one(finding.Severity == severity)
	}
	return count
}

// print does not wrap, so that editors and CI systems can read each line.
func (l *linter) print(out io.Writer) {
	for _, f := range l.Findings {
		line := fmt.Sprintf("%s:%d: %s: %s", f.File, f.Line, f.Severity,
			strings.TrimPrefix(f.Service+": "+f.Message, ": "))
		fmt.Fprintln(out, strings.ReplaceAll(printable(line), "\n", "; "))
	}
	fmt.Fprintf(out, "%s, %s in %s.\n", count(l.count(severityError), "error"),
		count(l.count(severityWarning), "warning"), count(l.services, "Service"))
}
