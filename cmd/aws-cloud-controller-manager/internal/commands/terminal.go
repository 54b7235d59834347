package commands

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/fatih/color"
	wordwrap "github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"
)

const (
	pageWidth = 80
	columnGap = 2
	// A run shows progress once it has taken this long; away from a terminal, at most this often.
	progressDelay    = time.Second
	progressInterval = 10 * time.Second
)

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printable spells out control characters, since names, tags and annotations are users' text.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\n' {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// paragraph prints text after a lead, wrapped to the page and indented to match.
func paragraph(out io.Writer, lead, text string) {
	words := strings.Join(strings.Fields(printable(text)), " ")
	wrapped := wordwrap.WrapString(words, uint(pageWidth-len(lead)))
	fmt.Fprintln(out, lead+strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", len(lead))))
}

// table prints rows in columns, as kubectl does.
func table(out io.Writer, rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, columnGap, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.ReplaceAll(printable(cell), "\n", `\n`)
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

// These colour text only if standard output is a terminal that wants it.
var (
	red    = color.New(color.FgRed).Sprint
	green  = color.New(color.FgGreen).Sprint
	yellow = color.New(color.FgYellow).Sprint
	bold   = color.New(color.Bold).Sprint
)

// progress returns the function that shows how far a long run has come.
func progress(out io.Writer) func(done, all int) {
	started, terminal := time.Now(), isTerminal(out)
	said := started
	return func(done, all int) {
		switch {
		case time.Since(started) < progressDelay:
		case terminal && done == all:
			fmt.Fprint(out, "\r\x1b[K")
		case terminal:
			fmt.Fprintf(out, "\rReading AWS: %d of %d Services", done, all)
		case time.Since(said) >= progressInterval:
			said = time.Now()
			fmt.Fprintf(out, "Reading AWS: %d of %d Services\n", done, all)
		}
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
