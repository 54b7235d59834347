package spec

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Annotations about replacing, retaining and adopting load balancers.
const (
	nameReplacement = "replacement-policy"
	nameOverlap     = "replacement-overlap"
	nameDeletion    = "deletion-policy"
	nameAdopt       = "adopt"
)

// ReplacementHint ends the refusal of an edit that AWS cannot make.
const ReplacementHint = "Undo the edit, or have a new load balancer built with " + Prefix +
	nameReplacement + ": replace"

// Lifecycle is what a Service says of replacing, keeping and adopting load balancers. It is read whatever else is
// wrong.
type Lifecycle struct {
	Replace bool
	// Overlap is how long a replaced one serves on. With KeepReplaced, it serves until that is edited.
	Overlap      time.Duration
	KeepReplaced bool
	Retain       bool
	// DeletionUnreadable stops a deletion: the Service may have meant to retain.
	DeletionUnreadable error
	// Adopt is the name of the load balancer to take over, or "".
	Adopt string
}

const defaultOverlap = time.Hour

var lifecycleAnnotations = []annotation{
	{
		name: nameReplacement, kinds: both, byDefault: "`refuse`",
		value:   into(isWord("replace", "refuse"), func(p *parser) *bool { return &p.Lifecycle.Replace }),
		meaning: "With `replace`, an edit that AWS cannot make [builds a new load balancer](replacing.md).",
	}, {
		name: nameOverlap, kinds: both, byDefault: "`1h`",
		value:   reader{"a time such as `90m`, or `keep`", (*parser).readOverlap},
		meaning: "How long a replaced load balancer goes on serving.",
	}, {
		name: nameDeletion, kinds: both, byDefault: "`delete`",
		value:   reader{isWord("retain", "delete").describe, (*parser).readDeletionPolicy},
		meaning: "With `retain`, the load balancer [outlives the Service](replacing.md#retaining-and-adopting).",
	}, {
		name: nameAdopt, kinds: both,
		value:   into(awsName, func(p *parser) *string { return &p.Lifecycle.Adopt }),
		meaning: "Take over this retained load balancer, in place of making one.",
	},
}

func isWord(yes, no string) syntax[bool] {
	form := oneOf(yes, no)
	return syntax[bool]{form.describe, func(value string) (bool, error) {
		word, err := form.parse(value)
		return word == yes, err
	}}
}

func (p *parser) readOverlap(value string) (err error) {
	// A slip must not end the overlap early.
	p.Lifecycle.KeepReplaced = true
	if strings.EqualFold(value, "keep") {
		return nil
	}
	if p.Lifecycle.Overlap, err = time.ParseDuration(strings.ToLower(value)); err != nil || p.Lifecycle.Overlap < 0 {
		return errors.New("want a time with a unit, such as 90m or 24h, or keep")
	}
	p.Lifecycle.KeepReplaced = false
	return nil
}

func (p *parser) readDeletionPolicy(value string) (err error) {
	if p.Lifecycle.Retain, err = isWord("retain", "delete").parse(value); err != nil {
		p.Lifecycle.DeletionUnreadable = errors.New(
			"nothing is deleted until the annotation deletion-policy says delete or retain")
	}
	return err
}

// ForReplaced returns the Service as it applies to the deletion of a load balancer that it has replaced.
// Retention and deletion protection are meant for the active one.
func ForReplaced(service *v1.Service) *v1.Service {
	replaced := *service
	replaced.Annotations = maps.Clone(service.Annotations)
	delete(replaced.Annotations, Prefix+nameDeletion)
	delete(replaced.Annotations, Prefix+nameAttributes)
	return &replaced
}

// heedSlipIn keeps a misspelt key from costing a load balancer that the Service meant to keep.
func (l *Lifecycle) heedSlipIn(name, key string) {
	switch name {
	case nameDeletion:
		l.DeletionUnreadable = fmt.Errorf("nothing is deleted until the annotation %s is removed, or spelt %s",
			quote(key), Prefix+nameDeletion)
	case nameOverlap:
		l.KeepReplaced = true
	}
}
