// Package members registers and deregisters instances, for both kinds of load
// balancer. It is the only caller of a Registry, and takes only the filter's Targets.
package members

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/smithy-go"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

// BatchSize is what the AWS Load Balancer Controller sends; ELB documents no limit.
const BatchSize = 200

// Batch is instances to add or remove. No other package can fill one.
type Batch struct{ ids []string }

// IDs returns the instance IDs.
func (b Batch) IDs() []string { return b.ids }

// Registry is a Classic load balancer or a target group.
type Registry interface {
	// String names it in a plan.
	String() string
	Members() *Set
	Register(context.Context, awsapi.Writers, Batch) error
	Deregister(context.Context, awsapi.Writers, Batch) error
}

// Set is the instances in one Registry.
type Set struct {
	Registered map[string]nodefilter.Health
	// Draining holds deregistered instances that may still carry connections.
	Draining sets.Set[string]
	// Joined is when this process registered each instance, for a Registry whose health may not be readable.
	// It is nil for any other.
	Joined map[string]time.Time
}

// NewSet returns an empty set.
func NewSet() Set {
	return Set{Registered: map[string]nodefilter.Health{}, Draining: sets.New[string]()}
}

// Union returns the instances that any of the registries has. The caller must not modify it.
func Union(registries []Registry) map[string]nodefilter.Health {
	if len(registries) == 1 {
		return registries[0].Members().Registered
	}
	union := map[string]nodefilter.Health{}
	for _, registry := range registries {
		for id, health := range registry.Members().Registered {
			// An instance is starting while any port is, and else healthy if any port is.
			if old := union[id]; old != nodefilter.Starting && (old != nodefilter.Healthy || health == nodefilter.Starting) {
				union[id] = health
			}
		}
	}
	return union
}

// Sync makes the steps that bring registries to the targets, and gathers what ELB says to them.
type Sync struct {
	Targets nodefilter.Targets
	// Now is the time of the sync.
	Now time.Time
	// Rejected gets ELB's message for each instance that it refuses.
	Rejected map[string]string
	// Full is set when ELB refuses instances for its quota.
	Full bool
	// Crowded says that the filter left nodes out for a quota.
	Crowded bool
}

// NewSync returns a Sync towards the targets.
func NewSync(targets nodefilter.Targets) *Sync {
	return &Sync{Targets: targets, Rejected: map[string]string{}}
}

// Register returns the step that adds the missing targets, if any are missing.
func (s *Sync) Register(registry Registry) plan.Plan {
	missing := s.Targets.Missing(registry.Members().Registered)
	if len(missing) == 0 {
		return nil
	}
	return plan.Plan{{
		Action: plan.Register, Resource: registry.String(), Changes: plan.Added("instance", missing...),
		Run: func(ctx context.Context, w awsapi.Writers) error {
			for batch := range slices.Chunk(missing, BatchSize) {
				if err := s.add(ctx, w, registry, batch); err != nil {
					return err
				}
			}
			return nil
		},
	}}
}

// Deregister returns the step that removes the surplus instances, if there are any.
func (s *Sync) Deregister(registry Registry) plan.Plan {
	set := registry.Members()
	surplus := s.Targets.Surplus(set.Registered)
	if len(surplus) == 0 {
		return nil
	}
	return plan.Plan{{
		Action: plan.Deregister, Resource: registry.String(), Changes: plan.Removed("instance", surplus...),
		Interrupts: s.Targets.Len() == 0, Always: true,
		Run: func(ctx context.Context, w awsapi.Writers) error {
			surplus := s.Targets.Surplus(set.Registered)
			if len(surplus) > 0 && len(surplus) == len(set.Registered) && len(s.Targets.Missing(set.Registered)) > 0 {
				return errors.New("put off, as no replacement could be registered")
			}
			return remove(ctx, w, registry, surplus)
		},
	}}
}

// add registers what ELB will take of a batch that it accepts or refuses whole.
func (s *Sync) add(ctx context.Context, w awsapi.Writers, registry Registry, ids []string) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return s.Rejected[id] != "" })
	if len(ids) == 0 {
		return nil
	}
	set := registry.Members()
	err := registry.Register(ctx, w, Batch{ids})
	switch {
	case err == nil:
		for _, id := range ids {
			set.Registered[id] = nodefilter.Starting
			set.Draining.Delete(id)
			if set.Joined != nil {
				set.Joined[id] = s.Now
			}
		}
		return nil
	case awsapi.IsInvalidTarget(err):
		if s.rejectNamed(ids, err) {
			return s.add(ctx, w, registry, ids)
		}
	case awsapi.IsTargetQuota(err):
		if surplus := s.Targets.Surplus(set.Registered); len(surplus) > 0 {
			if err := remove(ctx, w, registry, surplus); err != nil {
				return err
			}
			return s.add(ctx, w, registry, ids)
		}
		if len(ids) == 1 {
			s.Full = true
			return nil
		}
	default:
		return err
	}
	half := len(ids) / 2
	if err := s.add(ctx, w, registry, ids[:half]); err != nil || s.Full {
		return err
	}
	return s.add(ctx, w, registry, ids[half:])
}

// rejectNamed notes the instances that the error blames, and reports whether it blames any.
func (s *Sync) rejectNamed(ids []string, err error) bool {
	apiErr, _ := errors.AsType[smithy.APIError](err)
	words := sets.New(strings.FieldsFunc(apiErr.ErrorMessage(), func(r rune) bool { return strings.ContainsRune(` ,.:;'"[]()`, r) })...)
	blamed := false
	for _, id := range ids {
		if len(ids) == 1 || words.Has(id) {
			s.Rejected[id] = apiErr.ErrorCode() + ": " + apiErr.ErrorMessage()
			blamed = true
		}
	}
	return blamed
}

func remove(ctx context.Context, w awsapi.Writers, registry Registry, ids []string) error {
	for batch := range slices.Chunk(ids, BatchSize) {
		if err := registry.Deregister(ctx, w, Batch{batch}); err != nil {
			return err
		}
		for _, id := range batch {
			delete(registry.Members().Registered, id)
			delete(registry.Members().Joined, id)
		}
	}
	return nil
}

// Carry gives newly observed registries the members remembered of the same ones,
// and reports whether they are all the same ones.
func Carry(from, to []Registry) bool {
	if !slices.EqualFunc(from, to, func(a, b Registry) bool { return a.String() == b.String() }) {
		return false
	}
	for i := range to {
		*to[i].Members() = *from[i].Members()
	}
	return true
}
