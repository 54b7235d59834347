package bindingcontroller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

const (
	// A binding without a healthy target is read this often, for so long after its last change.
	urgentInterval = 5 * time.Second
	urgentFor      = 5 * time.Minute
	// restingShare is how much of ELB's request rate all bindings together may spend on health at rest.
	restingShare = 0.05
)

// describe reads the target group and its tags: after an edit, on a refusal's retry, and for drift.
func (s *bindingSync) describe(ctx context.Context) error {
	if s.object.CheckGroup(s.Config.LoadBalancer.Bindings) != nil {
		return nil
	}
	isSame := s.described != nil && s.described.Group() == s.object.Group() && s.described.Role() == s.object.Role()
	wait := s.describeInterval() - s.Clock.Since(s.describedAt)
	if isSame && wait > 0 {
		s.waits = append(s.waits, wait)
		return nil
	}
	if isSame {
		ctx = awsapi.WithUrgency(ctx, awsapi.Background, time.Now())
	}
	group, err := s.Observer.Network.ReadNamedGroup(ctx, s.object.Group())
	if err != nil {
		return err
	}
	if s.group != nil && (group == nil || group.ARN != s.group.ARN) {
		s.memory = s.newState(s.object).memory
	}
	s.group, s.described, s.describedAt, s.healthIsDueAt = group, s.object, s.Clock.Now(), time.Time{}
	s.waits = append(s.waits, s.describeInterval())
	if !isSame || !s.repairsDrift() || len(s.object.Spec.Networking.Ingress) == 0 {
		return nil
	}
	return s.Observer.SecurityGroups.Refresh(ctx, s.Config.LoadBalancer.DriftInterval/2,
		s.Kubernetes.Nodes.GroupIDs()...)
}

// describeInterval is short while an operator may be about to mend something in AWS.
func (s *bindingSync) describeInterval() time.Duration {
	config := s.Config.LoadBalancer
	switch {
	case s.refusals.Failures() > 0:
		return urgentInterval / 2
	case s.group == nil || !s.group.InUse:
		return s.restingInterval()
	}
	return max(config.DriftInterval, config.DriftIntervalPerPort*time.Duration(s.count()))
}

func (s *bindingSync) restingInterval() time.Duration {
	seconds := float64(s.count()) / (restingShare * s.Config.Access.Rates.ELBAccount.PerSecond)
	return max(s.Config.LoadBalancer.HealthInterval, time.Minute, time.Duration(seconds*float64(time.Second)))
}

func (s *bindingSync) repairsDrift() bool {
	return s.Config.LoadBalancer.DriftPolicy == cloudconfig.DriftRepair
}

// readMembers reads the targets when the memory will not do, and when their health is due.
func (s *bindingSync) readMembers(ctx context.Context, b *binding.Binding) error {
	now, group := s.Clock.Now(), b.Groups[0]
	remembered := s.memory.Members(group)
	if s.targetsChanged.Swap(false) || s.changedAt.IsZero() {
		if s.changedAt = now; !s.stillServes(remembered) {
			s.healthIsDueAt = time.Time{}
		}
	}
	wait, pending := s.memory.RereadIn(false)
	mustRead := (pending && wait == 0) || s.object.DeletionTimestamp != nil
	if mustRead || !now.Before(s.healthIsDueAt) {
		if !mustRead {
			ctx = awsapi.WithUrgency(ctx, awsapi.Background, now)
		}
		members, err := s.Observer.RememberGroup(ctx, s.memory, group, !mustRead && !s.repairsDrift())
		if awsapi.IsNotFound(err) {
			s.described = nil
		}
		if err != nil {
			return err
		}
		s.reportDrift(remembered, members, mustRead)
		s.members, s.healthIsDueAt = members, now.Add(s.healthInterval(members))
	}
	if wait, pending = s.memory.RereadIn(false); pending {
		s.waits = append(s.waits, max(wait, time.Millisecond))
	}
	s.waits = append(s.waits, s.healthIsDueAt.Sub(now))
	return nil
}

// stillServes reports whether a target that the last read found healthy is still registered.
func (s *bindingSync) stillServes(now targets.Members) bool {
	for target, health := range s.members.Registered {
		if health == nodefilter.Healthy && now.Has(target) {
			return true
		}
	}
	return false
}

// healthInterval grows with the time since the last change, so that many dead bindings cost little.
func (s *bindingSync) healthInterval(members targets.Members) time.Duration {
	if since := s.Clock.Since(s.changedAt); members.Count(nodefilter.Healthy) == 0 && since < urgentFor {
		return max(urgentInterval, since/2)
	}
	return wait.Jitter(s.restingInterval(), 0.25)
}

// readDeregistrationDelay asks once for each description of the group. It returns 0 if AWS does not say.
func (s *bindingSync) readDeregistrationDelay(ctx context.Context) time.Duration {
	if !s.delayReadFor.Equal(s.describedAt) {
		attributes := s.Observer.Network.TryGroupAttributes(awsapi.WithUrgency(ctx, awsapi.Background, time.Now()),
			s.group.ARN)
		if s.delayReadFor, s.deregistrationDelay = s.describedAt, 0; attributes != nil {
			s.deregistrationDelay = attributes.DeregistrationDelay()
		}
	}
	return s.deregistrationDelay
}
