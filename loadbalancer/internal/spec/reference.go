package spec

import (
	"cmp"
	"strings"
)

//go:generate go run ./gendoc ../../../docs/annotations.md

// Row describes one annotation for the manual.
type Row struct {
	Name, Kinds, Ignored, Value, Default, Meaning string
}

// Reference returns every annotation, in the table's order.
func Reference() []Row {
	rows := make([]Row, len(annotations))
	for i, a := range annotations {
		var names []string
		for _, kind := range a.kinds {
			names = append(names, string(kind))
		}
		ignored := ""
		if a.ignored != nil {
			ignored = a.ignored.describe
		}
		rows[i] = Row{
			a.name, strings.Join(names, ", "), ignored, a.value.describe, cmp.Or(a.byDefault, "none"), a.meaning,
		}
	}
	return rows
}
