package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

const (
	weightsPrefix = "service.beta.kubernetes.io/actions."
	// MaxWeightedGroups is AWS's limit for one listener.
	MaxWeightedGroups = 5
	maxWeight         = 999
	// defaultWeight is what AWS gives a target group that has none.
	defaultWeight = 1
)

// Weights is how a listener splits its connections.
type Weights struct {
	// Own is the weight of the annotated Service.
	Own    int32
	Others []WeightedBackend
	Sticky bool
}

// WeightedBackend is a target group that someone else fills, or a port of another Service in the namespace.
type WeightedBackend struct {
	TargetGroupARN string             `json:"targetGroupARN"`
	ServiceName    string             `json:"serviceName"`
	ServicePort    intstr.IntOrString `json:"servicePort"`
	// Decrypt makes a TLS listener's target group TCP.
	Decrypt bool   `json:"decrypt"`
	Weight  *int32 `json:"weight"`
	// Listener is the other Service's port, once that has been found.
	Listener *Listener `json:"-"`
}

// action is the annotation's JSON, which is the AWS Load Balancer Controller's.
type action struct {
	Type          string `json:"type"`
	ForwardConfig *struct {
		BaseServiceWeight *int32            `json:"baseServiceWeight"`
		TargetGroups      []WeightedBackend `json:"targetGroups"`
		Stickiness        struct {
			Enabled bool `json:"enabled"`
			// An NLB has no use for it.
			DurationSeconds int32 `json:"durationSeconds"`
		} `json:"targetGroupStickinessConfig"`
	} `json:"forwardConfig"`
}

var weightsAnnotation = annotation{
	name: weightsPrefix + "<protocol>-<port>", kinds: networkOnly, ignored: &withoutAClass, since: 2,
	value: reader{"JSON", func(p *parser, value string) (err error) {
		p.weights[strings.ToUpper(p.suffix)], err = parseWeights(value)
		return err
	}},
	meaning: "[Split one listener's connections](weighted-listeners.md) among Services and target groups.",
}

func parseWeights(value string) (*Weights, error) {
	var asked action
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&asked); {
	case err != nil:
		return nil, fmt.Errorf("%.200s", err.Error())
	case decoder.More():
		return nil, errors.New("want one JSON object")
	case !strings.EqualFold(asked.Type, "forward") || asked.ForwardConfig == nil:
		return nil, errors.New(`want "type": "forward" and a forwardConfig`)
	}
	config := asked.ForwardConfig
	weights := &Weights{
		Own: ptr.Deref(config.BaseServiceWeight,
			defaultWeight), Others: config.TargetGroups, Sticky: config.Stickiness.Enabled,
	}
	if len(weights.Others) >= MaxWeightedGroups {
		return nil, fmt.Errorf("a listener takes %d target groups, the Service's own among them", MaxWeightedGroups)
	}
	all := []int32{weights.Own}
	for i := range weights.Others {
		other := &weights.Others[i]
		if err := other.tidy(len(weights.Others)); err != nil {
			return nil, err
		}
		all = append(all, *other.Weight)
	}
	if slices.Min(all) < 0 || slices.Max(all) > maxWeight || slices.Max(all) == 0 {
		return nil, fmt.Errorf("want weights from 0 to %d, and one above 0", maxWeight)
	}
	return weights, nil
}

// GroupARNShape is that of a target group's ARN.
var GroupARNShape = regexp.MustCompile(`^arn:[a-z-]+:elasticloadbalancing:[a-z0-9-]+:\d{12}:` +
	`targetgroup/[A-Za-z0-9-]{1,32}/[0-9a-f]+$`)

func (b *WeightedBackend) tidy(listed int) error {
	b.TargetGroupARN, b.ServiceName = strings.TrimSpace(b.TargetGroupARN), strings.TrimSpace(b.ServiceName)
	switch {
	case (b.TargetGroupARN == "") == (b.ServiceName == ""):
		return errors.New("each of targetGroups needs either targetGroupARN or serviceName")
	case b.TargetGroupARN != "" && !GroupARNShape.MatchString(b.TargetGroupARN):
		return errors.New(quote(b.TargetGroupARN) + " is no target group's ARN")
	case b.ServiceName != "" && b.ServicePort == intstr.IntOrString{}:
		return errors.New("Service " + quote(b.ServiceName) + " needs a servicePort")
	case b.Weight == nil && listed > 1:
		return errors.New("each of several targetGroups needs a weight")
	}
	b.Weight = new(ptr.Deref(b.Weight, defaultWeight))
	return nil
}

// buildWeights comes last, as another Service's listener takes after this Service's.
func (p *parser) buildWeights() {
	for i := range p.Listeners {
		listener := &p.Listeners[i]
		if listener.Weights == nil {
			continue
		}
		weights := listener.Weights
		// AWS refuses a sticky target group on a listener that is not.
		weights.Sticky = weights.Sticky || listener.TargetGroupAttributes[StickinessKey] == "true"
		seen := sets.New[string]()
		for n := range weights.Others {
			other := &weights.Others[n]
			if err := p.findBackend(*listener, other); err != nil {
				p.problem("annotation actions.%s: %v", listener.name(), err)
			}
			if other.Listener != nil {
				weights.Sticky = weights.Sticky || other.Listener.TargetGroupAttributes[StickinessKey] == "true"
			}
			if seen.Has(other.String()) {
				p.problem("annotation actions.%s: %s is listed twice", listener.name(), quote(other.String()))
			}
			seen.Insert(other.String())
		}
		if weights.Sticky && listener.Protocol == traffic.TLS {
			p.problem("annotation actions.%s: a TLS listener cannot have stickiness", listener.name())
		}
	}
}

func (b WeightedBackend) String() string {
	if b.Listener != nil {
		return fmt.Sprint(b.ServiceName, ":", b.Listener.Port)
	}
	return cmp.Or(b.TargetGroupARN, b.ServiceName+":"+b.ServicePort.String())
}

// name is how per-listener annotations know it.
func (l Listener) name() string { return fmt.Sprintf("%s-%d", l.Protocol, l.Port) }

// WeightedBackends returns those of all listeners.
func (s *Spec) WeightedBackends() (all []WeightedBackend) {
	for _, listener := range s.Listeners {
		if listener.Weights != nil {
			all = append(all, listener.Weights.Others...)
		}
	}
	return all
}

// MentionsWeights is true even if they are dormant or cannot be read.
func (s *Spec) MentionsWeights() bool {
	for key := range s.source.service.Annotations {
		if strings.HasPrefix(key, weightsPrefix) {
			return true
		}
	}
	return false
}
