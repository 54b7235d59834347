package nodefilter

import "k8s.io/apimachinery/pkg/labels"

// selection is a selector whose failures are worded once, not once per node.
type selection []requirement

type requirement struct {
	labels.Requirement
	cause string
}

// mismatch is the zero value for a node that passes.
type mismatch struct{ cause, labelKey string }

func newSelection(selector labels.Selector) selection {
	if selector == nil {
		return nil
	}
	var all selection
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		all = append(all, requirement{r, "fails selector " + r.String()})
	}
	return all
}

func (s selection) check(set labels.Set) mismatch {
	for i := range s {
		if !s[i].Matches(set) {
			return mismatch{s[i].cause, s[i].Key()}
		}
	}
	return mismatch{}
}
