package spec

import (
	"cmp"
	"strings"
)

//go:generate go run ./gendoc ../../../docs/annotations.md

// Row describes one annotation for the manual.
type Row struct {
	Name, Kinds, Profile, Value, Default, Meaning string
}

// Reference returns every annotation, in the table's order.
func Reference() []Row {
	rows := make([]Row, len(annotations))
	for i, a := range annotations {
		var names []string
		for _, kind := range a.kinds {
			names = append(names, string(kind))
		}
		profile := "both"
		if len(a.fullOnly) == len(a.kinds) {
			profile = "`full`"
		} else if len(a.fullOnly) > 0 {
			profile = "NLB: `full`"
		}
		rows[i] = Row{
			a.name, strings.Join(names, ", "), profile, a.value.describe, cmp.Or(a.byDefault, "none"), a.meaning,
		}
	}
	return rows
}
