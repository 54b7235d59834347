package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/suggest"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
)

// Prefix starts the key of nearly every annotation.
const Prefix = "service.beta.kubernetes.io/aws-load-balancer-"

type kinds []Kind

var (
	both        = kinds{Classic, Network}
	classicOnly = kinds{Classic}
	networkOnly = kinds{Network}
)

// annotation is one row of the table.
type annotation struct {
	// name follows Prefix, unless it has a slash.
	name  string
	kinds kinds
	// ignored is when the incumbent ignores it, or nil.
	ignored            *ignoredWhen
	value              reader
	byDefault, meaning string
	// selectsNodes marks those whose failure leaves the node selection unknown.
	selectsNodes bool
	// restrictsAccess marks those that keep clients out.
	restrictsAccess bool
	// since is the SettingsVersion that added it, if earlier releases ignored it under every profile.
	since int
}

// ignoredWhen is a case in which the incumbent ignores an annotation.
type ignoredWhen struct {
	describe string
	holds    func(p *parser, value string) bool
}

var (
	onAnNLB = ignoredWhen{"on an NLB", func(p *parser, _ string) bool { return p.Kind == Network }}

	withoutAClass = ignoredWhen{onAnNLB.describe, func(p *parser, _ string) bool { return !p.Class.InheritsFromLBC }}

	withoutManagedGroups = ignoredWhen{"on an NLB without `NLBSecurityGroupMode`", func(p *parser, _ string) bool {
		return p.Kind == Network && !p.config.ManagedNLBSecurityGroups
	}}

	// On Classic it takes traffic-port to mean the shared port.
	withSharedProbes = ignoredWhen{"on an NLB with shared probes", func(p *parser, value string) bool {
		return p.usesSharedProbe() && (p.Kind == Network || strings.EqualFold(value, TrafficPort))
	}}
)

func (a annotation) key() string {
	if strings.Contains(a.name, "/") {
		return a.name
	}
	return Prefix + a.name
}

type reader struct {
	describe string
	read     func(p *parser, value string) error
}

func (r reader) readWithinLimit(p *parser, value string) error {
	if count := len(items(value)); count > maxListEntries {
		return fmt.Errorf("%d entries are over the limit of %d", count, maxListEntries)
	}
	return r.read(p, value)
}

// into reads a value of the given syntax into a field.
func into[T any](form syntax[T], field func(*parser) *T) reader {
	return reader{form.describe, func(p *parser, value string) error {
		parsed, err := form.parse(value)
		if err == nil {
			*field(p) = parsed
		}
		return err
	}}
}

// early marks a value that is read before the table, or as it is written.
func early(describe string) reader {
	return reader{describe, func(*parser, string) error { return nil }}
}

func (p *parser) readAnnotations() {
	known := map[string]bool{}
	keys := slices.Sorted(maps.Keys(p.service.Annotations))
	for _, row := range annotations {
		start, _, perPort := strings.Cut(row.key(), "<")
		for _, key := range keys {
			if suffix, ok := strings.CutPrefix(key, start); ok && (suffix != "") == perPort {
				known[key], p.suffix = true, suffix
				p.readAnnotation(row, key)
			}
		}
	}
	// A slip in a key is weighed by the scheme.
	p.Class.defaults.readScheme(p)
	for _, key := range keys {
		if !known[key] && !p.readForeign(key) {
			p.unknownAnnotation(key)
		}
	}
}

func (p *parser) readAnnotation(row annotation, key string) {
	value, name := strings.TrimSpace(p.service.Annotations[key]), strings.TrimPrefix(key, Prefix)
	if p.suffix != "" {
		name = quote(name)
	}
	setting := Setting{
		Name: strings.TrimPrefix(key, Prefix), Description: "annotation " + name, RestrictsAccess: row.restrictsAccess,
		value: strings.Join(items(value), ","),
	}
	if row.since > 0 {
		setting.Since, setting.newToFull, setting.value = row.since, true, setting.value+tidy(p.written(nameProfile))
	}
	switch {
	case value == "":
	case !slices.Contains(row.kinds, p.Kind):
		p.warn(event.IgnoredSetting, "annotation %s has no effect on a load balancer of kind %s", name, p.Kind)
	case row.ignored != nil && row.ignored.holds(p, value) && !p.applies(setting):
		p.unread.Insert(key)
	default:
		if err := row.value.readWithinLimit(p, value); err != nil {
			p.problem("annotation %s: %s: %v", name, quote(value), err)
			p.Nodes.Unreadable = p.Nodes.Unreadable || row.selectsNodes
		}
	}
}

// typoEdits is how far a key may be from a real one and still be taken for a slip.
const typoEdits = 3

func (p *parser) unknownAnnotation(key string) {
	// The domain is easily got wrong too, so only the names are compared.
	_, name, hasDomain := strings.Cut(key, "/")
	if !hasDomain {
		name = key
	}
	if !strings.HasPrefix(key, Prefix) && !strings.Contains(strings.ToLower(name), "aws") &&
		!strings.HasPrefix(key, "service.beta.kubernetes.io/load") {
		return
	}
	names := make([]string, len(annotations))
	for i, row := range annotations {
		_, names[i], _ = strings.Cut(row.key(), "/")
	}
	nearestName, edits := suggest.Nearest(name, names)
	if edits > typoEdits && !strings.HasPrefix(key, Prefix) {
		return
	}
	nearest := annotations[slices.Index(names, nearestName)]
	message := "annotation " + quote(key) + " is not known; the nearest is " + nearest.key()
	p.warn(event.UnknownAnnotation, "%s", message)
	if edits <= typoEdits {
		p.heedSlipIn(nearest, key, message)
	}

	meantPrivate := (nearest.name == nameInternal || nearest.name == nameScheme) && !p.Internal
	meantRestricted := nearest.name == v1.AnnotationLoadBalancerSourceRangesKey && len(p.Sources) == 0 &&
		len(p.service.Spec.LoadBalancerSourceRanges) == 0
	if (meantPrivate && edits <= typoEdits) ||
		(meantRestricted && edits <= typoEdits+len("aws-")) ||
		(strings.HasSuffix(name, "-"+nameInternal) && !p.Internal) {
		p.CreationProblems = append(p.CreationProblems,
			message+", and without that the load balancer would be open to the internet")
	}
}

// heedSlipIn keeps a misspelt key from costing what the Service meant to protect.
func (p *parser) heedSlipIn(meant annotation, key, message string) {
	p.Lifecycle.heedSlipIn(meant.name, key)
	if p.service.Annotations[meant.key()] != "" || p.Profile == cloudconfig.ProfileCompatible {
		return
	}
	if meant.name == nameCertificate {
		p.TLSProblem = message + ", and without that no port would have TLS"
		p.CreationProblems = append(p.CreationProblems, p.TLSProblem)
	} else if meant.restrictsAccess {
		p.CreationProblems = append(p.CreationProblems, message+", and without that nobody would be kept out")
	}
}
