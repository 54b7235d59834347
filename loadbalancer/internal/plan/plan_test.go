package plan

import (
	"slices"
	"testing"
)

func TestAStepNeedsThoseItRestsOnBeforeIt(t *testing.T) {
	first, absent := &Step{Resource: "first"}, &Step{}
	doomed := &Step{Resource: "doomed", Requires: Unknown()}
	for name, c := range map[string]struct {
		step  *Step
		stays bool
	}{
		"alone":                      {&Step{}, true},
		"after what it requires":     {&Step{Requires: Plan{first}}, true},
		"without what it requires":   {&Step{Requires: Plan{absent}}, false},
		"without what it awaits":     {&Step{Awaits: Plan{absent}}, false},
		"after one that is left out": {&Step{Requires: Plan{doomed}}, false},
	} {
		if got := slices.Contains(Plan{first, doomed, c.step}.Feasible(), c.step); got != c.stays {
			t.Errorf("%s: it stays: %t", name, got)
		}
	}
}

func TestOnlyDifferencesAreChanges(t *testing.T) {
	for name, c := range map[string]struct {
		have, want map[string]string
		changes    Changes
	}{
		"the same":           {map[string]string{"a": "1"}, map[string]string{"a": "1"}, nil},
		"someone else's key": {map[string]string{"a": "1"}, nil, nil},
		"another value":      {map[string]string{"a": "1"}, map[string]string{"a": "2"}, Changes{{"a", "1", "2"}}},
		"a new empty value":  {nil, map[string]string{"a": ""}, Changes{{"a", "", ""}}},
	} {
		if _, got := CompareMaps(c.have, c.want); !slices.Equal(got, c.changes) {
			t.Errorf("%s: got %v, want %v", name, got, c.changes)
		}
	}
}
