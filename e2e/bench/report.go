package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"
)

type row string

const (
	oneJoins    row = "One node joins"
	oneExcluded row = "One node gets the exclude label"
	burst       row = "20 nodes join, 0.1 s apart"
	restart     row = "Restart with one removal pending"
	initialised row = "200 new nodes initialised"
	memory      row = "Peak memory"
)

type result struct {
	took time.Duration
	// calls counts throttled ones too. otherWrites are those that neither register nor deregister.
	calls, throttled, otherWrites int
	// laterCalls are those of the calls that came after the goal was reached.
	laterCalls int
	// registrations counts the register and deregister calls that succeeded.
	registrations int
	peakKiB       int
}

func (r result) String() string {
	return fmt.Sprintf("%.2f s, %d calls and %d later", r.took.Seconds(), r.calls-r.laterCalls, r.laterCalls)
}

func megabytes(kib int) string { return fmt.Sprintf("%.0f MB", float64(kib)*1024/1e6) }

type results map[row]result

func (r results) peakKiB() (peak int) {
	for _, measured := range r {
		peak = max(peak, measured.peakKiB)
	}
	return peak
}

// best takes each row from the faster run, and memory from the smaller.
func best(a, b results) results {
	both := results{}
	for name, measured := range a {
		if b[name].took < measured.took {
			measured = b[name]
		}
		measured.peakKiB = min(a.peakKiB(), b.peakKiB())
		both[name] = measured
	}
	return both
}

type goal struct {
	row  row
	text string
	// needsPeer marks a goal that cannot be judged without one.
	needsPeer bool
	met       func(ours, peer result) bool
}

// The registration bucket lets 20 calls go at once and 4 a second after that.
const fastestRound = (balancers - 20) * time.Second / 4

func nearTheLimit(ours, _ result) bool { return ours.took <= fastestRound*11/10 }

func atTheLimit(ours, _ result) bool { return ours.took <= fastestRound*105/100 }

// oneCallEach allows for a read of EC2.
func oneCallEach(ours, _ result) bool { return ours.calls-ours.laterCalls <= balancers+1 }

// oneReadAndWriteEach allows for the health read that keeps the last healthy target from being removed.
func oneReadAndWriteEach(ours, _ result) bool {
	return ours.registrations == balancers && ours.calls-ours.laterCalls <= 2*balancers
}

var goals = []goal{
	{oneJoins, "one call for each target group", false, oneCallEach},
	{oneJoins, "at most 5.25 s", false, atTheLimit},
	{oneExcluded, "one read and one write for each target group", false, oneReadAndWriteEach},
	{oneExcluded, "at most 5.5 s", false, nearTheLimit},
	{burst, "at most 100 calls", false, func(ours, _ result) bool { return ours.calls <= 100 }},
	{burst, "4 times faster", true, func(ours, peer result) bool { return 4*ours.took <= peer.took }},
	{restart, "no other write", false, func(ours, _ result) bool {
		return ours.otherWrites == 0 && ours.registrations == balancers
	}},
	{restart, "5 times faster", true, func(ours, peer result) bool { return 5*ours.took <= peer.took }},
	{initialised, "faster", true, func(ours, peer result) bool { return ours.took < peer.took }},
	{memory, "at most a tenth more", true, func(ours, peer result) bool { return ours.peakKiB <= peer.peakKiB*11/10 }},
}

func (r results) show(name row) (result, string) {
	switch {
	case r == nil:
		return result{}, "-"
	case name == memory:
		return result{peakKiB: r.peakKiB()}, megabytes(r.peakKiB())
	}
	return r[name], r[name].String()
}

// report prints each goal's outcome, and returns whether none was missed. peer may be nil.
func report(out io.Writer, ours, peer results) (passed bool) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nWork\tThis controller\tPeer's best\tGoal\tOutcome")
	passed = true
	for _, g := range goals {
		our, ourText := ours.show(g.row)
		their, theirText := peer.show(g.row)
		outcome := "met"
		if g.needsPeer && peer == nil {
			outcome = "not judged: needs PEER"
		} else if !g.met(our, their) {
			outcome, passed = "MISSED", false
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", g.row, ourText, theirText, g.text, outcome)
	}
	return table.Flush() == nil && passed
}

type verdicts struct{ anyMissed bool }

func (v *verdicts) judge(goal string, isMet bool) {
	outcome := "met"
	if !isMet {
		outcome, v.anyMissed = "MISSED", true
	}
	fmt.Printf("%-62s%s\n", goal, outcome)
}
