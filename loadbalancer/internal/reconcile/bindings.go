package reconcile

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
)

// ServiceChanged publishes the bindings of a Service that has been synced. It makes no call.
func (r *Reconciler) ServiceChanged(service *v1.Service) {
	if state := r.remembered(service); state != nil {
		state.publish()
	}
}

// publish works the bindings out from the latest Service and from what is remembered of AWS. It runs whenever the
// Service, the record or a remembered description changes. A binding goes only once AWS has deleted its groups.
func (r *Reconciler) publish(state *serviceState) {
	state.publishing.Lock()
	defer state.publishing.Unlock()
	service := r.kube.Find(state.identity.Service, state.identity.UID)
	if service == nil {
		return
	}
	asked := r.parse(service)
	if asked.Class != state.identity.Class || (r.kube.IsClassed(service) && r.kube.LBC().Check(service) != nil) {
		return
	}
	if selection := asked.Nodes; !selection.Unreadable {
		state.selection.Store(&selection)
	}
	var all []targetcontroller.Published
	for _, lb := range state.all() {
		if !state.deleted.Load() {
			all = append(all, r.syncOfParsed(service, asked, lb).bindings()...)
		}
	}
	r.Targets.Publish(service.UID, all)
	if r.kube.Latest(service) == nil {
		// It has gone meanwhile, and may have been forgotten already.
		r.Targets.Forget(service.UID)
	}
}

func (s *loadBalancerSync) bindings() (all []targetcontroller.Published) {
	observed, known := s.recall()
	in := s.input(observed)
	var bindings []*binding.Binding
	switch {
	case s.lb.isForeign.Load() || s.request().IsAnotherControllers():
	case known && (observed.Exists || s.lb.service.knowsPublished(s.service)):
		bindings = decide.Bindings(in)
	default:
		bindings = append(bindings, decide.UnreadBinding(in))
	}
	for _, b := range bindings {
		synced := func(result targetcontroller.Result) { s.afterTargets(b.Key, in.Wanted, result) }
		all = append(all, targetcontroller.Published{
			Binding: b, Memory: s.lb.memory, Calls: &s.lb.service.calls, Synced: synced,
			// That controller names a Service's binding after its target group.
			Shared: s.lb.service.shared, LBCBindings: b.Groups.Names(),
		})
	}
	return all
}

// zoneRetryDelay lets a subnet that is made together with a node show in EC2's answers.
const zoneRetryDelay = 5 * time.Second

// afterTargets is what follows a sync of a binding.
func (s *loadBalancerSync) afterTargets(
	key binding.Key, wanted *spec.Spec, result targetcontroller.Result,
) {
	defer s.forgetIfGone(s.service)
	lb, known := s.lb.memory.Last()
	s.requeueRead(known)
	if s.lb.service.synced.noteTargets(key, result.LastingErr) {
		s.requeue(s.service, Bind, time.Millisecond)
	}
	if !known || s.lb.id.Ordinal != s.lb.service.roles().Active() {
		return
	}
	isMain := key.OtherService == "" && key.TargetType == cmp.Or(lb.TargetGroups.TargetType(), wanted.TargetType)
	if result.Targets.Verdicts != nil && isMain {
		report.MeasureTargets(s.service, result.Targets)
	}
	if lb.Exists || kube.HasHostname(s.service) {
		s.noteTargets(lb.Ports(wanted), len(result.Outcome.Done) > 0)
	}
	if result.InNewZone && lb.DiscoversSubnets(wanted) {
		s.requeue(s.service, Resync, zoneRetryDelay)
	}
}

func (s *loadBalancerSync) rereadIn() (wait time.Duration, pending bool) {
	isConfigured := s.service.DeletionTimestamp == nil && s.lb.service.roles().Wanted() == s.lb.id.Ordinal
	return s.lb.memory.RereadIn(isConfigured)
}

// requeueRead leaves a read that has failed to its own retry, unless a node change waits for the first.
func (s *loadBalancerSync) requeueRead(isKnown bool) {
	if wait, pending := s.rereadIn(); pending && (!isKnown || s.lb.readFailures.Failures() == 0) {
		s.requeue(s.service, Bind, max(wait, time.Millisecond))
	}
}

// bindAll binds the load balancers side by side, and returns what came of the active one.
// At start-up, this is what rebuilds the bindings from AWS. It works whatever is wrong with the Service.
func (r *Reconciler) bindAll(ctx context.Context, service *v1.Service, state *serviceState, task Task) error {
	if service = r.kube.Latest(service); !r.kube.WantsLoadBalancer(service) || state.deleted.Load() {
		return nil
	}
	state.publish()
	if task == Bind {
		defer r.reportTargets(ctx, state)
	}
	if !state.knowsPublished(service) {
		if err := r.discover(ctx, service, state); err != nil {
			r.requeue(service, Bind, state.active().readFailures.Next())
			return err
		}
	}
	var others sync.WaitGroup
	defer others.Wait()
	active := state.active()
	for _, lb := range state.all() {
		if lb != active {
			others.Go(func() { _ = r.syncOf(service, lb).bind(ctx, task) }) // It asks for its own retry.
		}
	}
	return r.syncOf(service, active).bind(ctx, task)
}

// bind has the load balancer's targets follow the nodes and pods. Unless the task is Bind, it waits for that.
func (s *loadBalancerSync) bind(ctx context.Context, task Task) error {
	if s.request().IsAnotherControllers() {
		s.claimNothing()
		return cloudprovider.ImplementedElsewhere
	}
	purpose := targetcontroller.AfterEdit
	if task == Update {
		purpose = targetcontroller.ForChange
	}
	describeErr := s.describe(awsapi.WithUrgency(ctx, awsapi.Registration, time.Now()))

	var syncs errgroup.Group
	for _, b := range s.Targets.Bindings(s.service.UID) {
		switch {
		case b.LoadBalancer != s.lb.id.Name || b.Access == binding.Unread:
		case task == Bind:
			s.Targets.Enqueue(b.Key)
		default:
			syncs.Go(func() error {
				_, err := s.Targets.Sync(ctx, b.Key, purpose)
				return err
			})
		}
	}
	if lb, known := s.lb.memory.Last(); known && !lb.Exists && s.asked.Kind == spec.External {
		describeErr = cloudprovider.ImplementedElsewhere
	}
	return errors.Join(describeErr, syncs.Wait())
}

// describe reads the load balancer, if what is remembered of it will not do.
func (s *loadBalancerSync) describe(ctx context.Context) error {
	if err := s.lb.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.lb.reading.Release(1)
	if wait, pending := s.rereadIn(); pending && wait == 0 {
		err := s.observer.For(s.request()).Remember(ctx)
		s.noteRead(err)
		lasting := report.Lasting(err, s.lb.readFailures.Failures())
		s.lb.reporter.TargetsFailure(s.service, lasting)
		s.lb.service.synced.noteTargets(binding.Key{LoadBalancer: s.lb.id.Name}, lasting)
		if err != nil {
			s.requeue(s.service, Bind, s.lb.readFailures.Next())
			return err
		}
	}
	s.lb.readFailures.Reset()
	if lb, _ := s.lb.memory.Last(); !lb.Exists && !lb.Provisional {
		s.claimNothing()
	}
	return nil
}
