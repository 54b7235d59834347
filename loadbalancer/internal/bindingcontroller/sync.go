package bindingcontroller

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// bindingSync is one sync of one TargetGroupBinding.
type bindingSync struct {
	*Controller
	*state
	object *targetgroupbinding.Object
	// waits are when it needs another with no event to say so.
	waits []time.Duration
}

func (c *Controller) sync(ctx context.Context, key types.NamespacedName) error {
	object := c.Kubernetes.TargetGroupBinding(key)
	s := &bindingSync{Controller: c, state: c.stateOf(key, object), object: object}
	lbc := c.Kubernetes.LBC()
	if object == nil || lbc == nil {
		return nil
	}
	ctx = kube.ProfileAs(awsapi.WithRole(ctx, object.Role()), object)
	var err error
	if lbc.ServesBindings || object.IsForAService() {
		err = s.leaveAlone(ctx, lbc)
	} else {
		err = s.serve(ctx)
	}
	if wait := queue.Soonest(append(s.waits, s.failures.NextIf(err != nil))...); wait > 0 {
		c.work.AddAfter(key, wait)
	}
	return err
}

// leaveAlone is for a binding that the AWS Load Balancer Controller serves, or that it has made for a Service.
func (s *bindingSync) leaveAlone(ctx context.Context, lbc *kube.LBC) error {
	s.publish(nil)
	s.Claims.Drop(s.object.OwnerName())
	// What that controller does meanwhile must be read afterwards.
	s.healthIsDueAt, s.memory = time.Time{}, s.newState(s.object).memory
	if s.object.DeletionTimestamp == nil || lbc.ServesBindings {
		return nil
	}
	return s.Kubernetes.SetBindingFinalizer(ctx, s.object, false)
}

func (s *bindingSync) serve(ctx context.Context) error {
	b, problem, err := s.bind(ctx)
	switch {
	case err != nil:
	case s.object.DeletionTimestamp != nil:
		err = s.release(ctx, b)
	case b == nil || b.Access != binding.ReadWrite:
		s.publish(b)
		s.waits = append(s.waits, s.refusals.Next())
	default:
		s.refusals.Reset()
		err = s.follow(ctx, b)
	}
	if b == nil && err == nil {
		// It waits for no read, so nobody must wait for it.
		s.Claims.Extend(s.object.OwnerName(), securitygroup.Claim{})
	}
	return errors.Join(err, s.report(ctx, b, problem, err))
}

// bind reads what is due, and returns the binding and what is wrong with the object.
func (s *bindingSync) bind(ctx context.Context) (b *binding.Binding, problem, err error) {
	if err := s.describe(ctx); err != nil {
		return nil, nil, err
	}
	// Bind says so if there is no such Service.
	service, _ := s.Kubernetes.Services.Services(s.object.Namespace).Get(s.object.Spec.ServiceRef.Name)
	b, problem = targetgroupbinding.Bind(targetgroupbinding.Input{
		Object: s.object, Group: s.group, Service: service,
		Others:  s.Kubernetes.TargetGroupBindings(metav1.NamespaceAll),
		Cluster: s.Cluster, Config: s.Config.LoadBalancer,
	})
	if b == nil {
		return nil, problem, nil
	}
	if err := s.readMembers(ctx, b); err != nil {
		return nil, nil, err
	}
	b.Groups[0].DeregistrationDelay = s.readDeregistrationDelay(ctx)
	remembered, _ := s.memory.Last()
	b.Provisional = remembered.Provisional
	if s.object.Spec.MultiClusterTargetGroup {
		b.Owned = func() sets.Set[targets.Target] { return s.status.Shared.Of(b.Key) }
	}
	return b, problem, nil
}

// publish takes nil for no binding.
func (s *bindingSync) publish(b *binding.Binding) {
	var all []targetcontroller.Published
	if b != nil {
		all = append(all, s.published(b))
	}
	s.targets.Publish(s.object.UID, all)
}

func (s *bindingSync) published(b *binding.Binding) targetcontroller.Published {
	memory := s.memory
	return targetcontroller.Published{
		Binding: b, Memory: memory, Calls: &s.calls, Shared: s.status.Shared, LBCBindings: []string{s.object.Name},
		Synced: func(result targetcontroller.Result) { s.afterTargets(memory, result) },
	}
}

// afterTargets runs in the targets controller.
func (s *bindingSync) afterTargets(memory *observe.Memory, result targetcontroller.Result) {
	if result.Targets.Verdicts != nil {
		report.MeasureTargets(s.object, result.Targets)
	}
	earlier := ptr.Deref(s.targetsErr.Swap(&result.LastingErr), nil)
	if len(result.Outcome.Done) > 0 {
		s.targetsChanged.Store(true)
	}
	if _, mustReread := memory.RereadIn(false); mustReread || len(result.Outcome.Done) > 0 ||
		(earlier == nil) != (result.LastingErr == nil) {
		s.work.AddAfter(s.object.Key(), time.Second)
	}
}

// follow has the targets follow the binding, and then revokes the rules that they have left.
func (s *bindingSync) follow(ctx context.Context, b *binding.Binding) error {
	if err := s.Kubernetes.SetBindingFinalizer(ctx, s.object, true); err != nil {
		return err
	}
	s.publish(b)
	s.targets.Enqueue(b.Key)
	if b.Provisional || b.Rules != binding.ManageRules {
		return nil
	}
	preview, err := s.targets.Preview(ctx, s.published(b), 0)
	if err != nil || !preview.Observed.KnowsVPC() {
		return cmp.Or(err, preview.Observed.Err)
	}
	if len(preview.Steps) > 0 {
		// The targets controller is about to open the new rules, and says when it has.
		return nil
	}
	s.Claims.SetRules(b.LoadBalancer, preview.NodeRules.Claim)
	_, err = s.closeRules(ctx, preview.NodeRules)
	return err
}

// closeRules reports whether the binding has no rules left but these.
func (s *bindingSync) closeRules(ctx context.Context, needed securitygroup.NodeRules) (done bool, err error) {
	steps, undecided := needed.Close(s.Observer.SecurityGroups.Last(), s.Claims.Current(), securitygroup.Path{}, nil)
	if undecided {
		s.waits = append(s.waits, urgentInterval)
	}
	outcome := s.Applier.Apply(ctx, steps, apply.Options{Memory: s.memory})
	report.Writes(s.object, outcome.Done)
	err = errors.Join(outcome.Err(), outcome.Leftover())
	return !undecided && err == nil, err
}

// release deregisters a deleted binding's targets, and keeps their rules until they have drained.
func (s *bindingSync) release(ctx context.Context, b *binding.Binding) error {
	s.publish(b)
	if !kube.MayHaveClients(s.object) {
		return nil
	}
	s.Observer.Takeover.Await()
	if err := s.Observer.SecurityGroups.Refresh(ctx, urgentInterval, s.Kubernetes.Nodes.GroupIDs()...); err != nil {
		return err
	}
	rules := targetgroupbinding.NoNodeRules(s.object, s.Cluster)
	if b != nil {
		if _, err := s.targets.Sync(ctx, b.Key, targetcontroller.AfterEdit); err != nil {
			return err
		}
		_, mustReread := s.memory.RereadIn(false)
		hasRules := len(s.Observer.SecurityGroups.Last().Mentioning(rules)) > 0
		if mustReread || (hasRules && s.memory.Members(b.Groups[0]).Draining.Len() > 0) {
			s.waits = append(s.waits, urgentInterval)
			return nil
		}
	}
	s.publish(nil)
	s.Claims.Drop(rules.Owner)
	if done, err := s.closeRules(ctx, rules); !done {
		return err
	}
	return s.Kubernetes.SetBindingFinalizer(ctx, s.object, false)
}
