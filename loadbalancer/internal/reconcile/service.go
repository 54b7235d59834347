package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/replacement"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// serviceSync is one sync of all of a Service's load balancers. The caller holds the Service's lock.
type serviceSync struct {
	*Reconciler
	service *v1.Service
	state   *serviceState
	task    Task
	// checked is the successor, once its health has been read.
	checked *checkedSuccessor
}

// run configures the load balancer that the Service describes, and sees the others out.
func (s *serviceSync) run(ctx context.Context) (*v1.LoadBalancerStatus, error) {
	if s.task != Ensure {
		// Until the framework has asked for it, it is the framework's to retry.
		if s.service = s.kube.Latest(s.service); !s.maySyncUnasked(s.service) || !s.state.ensured.Load() {
			return nil, nil
		}
	}
	s.state.setDeleted(false)
	if s.task == Ensure && !s.state.ensured.Swap(true) && kube.HasHostname(s.service) {
		// After a restart, targets are put right first. The slower check of the rest can wait.
		_ = s.bindAll(ctx, s.service, s.state, Update)
		ctx = awsapi.WithUrgency(ctx, awsapi.Background, time.Now())
	}
	if err := s.prepare(ctx); err != nil {
		s.requeue(s.service, Resync, s.state.backoff.Next())
		return nil, err
	}

	status, move, err := s.configure(ctx)
	if err == nil && status != nil {
		s.state.lastStatus.Store(status)
		if s.task != Ensure {
			// The framework does this only after its own calls.
			err = s.kube.SetStatus(s.service, status)
		}
	}
	blocked, leftover := s.retire(ctx)
	s.report(ctx, move, err, blocked)

	isOursToRetry := err != nil && s.task != Ensure && len(s.state.roles()) > 1
	s.requeue(s.service, Resync, move.Wait, s.state.backoff.NextIf(isOursToRetry || blocked != nil || leftover != nil))
	return status, err
}

// maySyncUnasked is false without the finalizer: what a sync made could be left behind.
func (r *Reconciler) maySyncUnasked(latest *v1.Service) bool {
	return r.kube.WantsLoadBalancer(latest) && latest.DeletionTimestamp == nil && r.kube.HasFinalizer(latest)
}

// prepare brings the record up to date, and stores it even if the Service then turns out to be refused.
func (s *serviceSync) prepare(ctx context.Context) error {
	if err := s.discoverBeforeEdit(ctx, s.service, s.state); err != nil {
		return err
	}
	isFromLBC := slices.Contains(s.service.Finalizers, spec.LBCFinalizer)
	return s.state.store(ctx, s.service, func(old record.Record) record.Record {
		if isFromLBC && s.service.Spec.Type == v1.ServiceTypeLoadBalancer {
			old.WasTypeLoadBalancer = true
		}
		return old.WithRoles(old.Roles)
	})
}

// maxConfigurations lets a sync go on to a successor, and past one that turns out not to fit.
const maxConfigurations = 3

// configure works on the load balancer that the Service describes. What it reads may show that to be another.
func (s *serviceSync) configure(ctx context.Context) (*v1.LoadBalancerStatus, replacement.Move, error) {
	move, err := s.advance(ctx)
	for tries := 1; err == nil; tries++ {
		wanted := s.state.loadBalancer(move.Roles.Wanted())
		status, syncErr := s.configureOne(ctx, wanted, move)
		move, err = s.advance(ctx)
		switch {
		case err != nil:
		case move.Roles.Wanted() != wanted.id.Ordinal && tries < maxConfigurations:
		case move.Roles.Active() != wanted.id.Ordinal && syncErr == nil:
			// The hostname stays until the successor can take all ports.
			return &s.withLastStatus().Status.LoadBalancer, move, nil
		default:
			return status, move, syncErr
		}
	}
	return nil, move, err
}

// withLastStatus makes up for a cache that does not show the Service's first hostname yet. Clients may have that.
func (s *serviceSync) withLastStatus() *v1.Service {
	last := s.state.lastStatus.Load()
	if last == nil || kube.HasHostname(s.service) {
		return s.service
	}
	service := s.service.DeepCopy()
	service.Status.LoadBalancer = *last
	return service
}

func (s *serviceSync) configureOne(
	ctx context.Context, lb *loadBalancerState, move replacement.Move,
) (*v1.LoadBalancerStatus, error) {
	if move.Roles.Active() == lb.id.Ordinal {
		return s.configurationOf(s.service, lb, s.task).run(ctx)
	}
	if err := s.buildSuccessor(ctx, lb); err != nil {
		return nil, fmt.Errorf("%s: %w", replacement.Reason(move.Mismatches), err)
	}
	return lb.configuration.status, nil
}

// report says nothing after a sync that had nothing to do, such as of a Service that is another controller's.
func (s *serviceSync) report(ctx context.Context, move replacement.Move, err, blocked error) {
	s.state.active().reporter.Replacement(s.service, move, blocked)
	wanted := &s.state.loadBalancer(s.state.roles().Wanted()).configuration
	isOlder := wanted.judged == nil || !kube.AskTheSame(wanted.judged, s.service)
	if errors.Is(err, cloudprovider.ImplementedElsewhere) || (err == nil && isOlder) {
		return
	}
	progress := wanted.progress
	progress.Err, progress.Replacement, progress.Blocked = cmp.Or(err, progress.Err), move, blocked
	s.reportProgress(ctx, s.state, s.service, progress)
}
