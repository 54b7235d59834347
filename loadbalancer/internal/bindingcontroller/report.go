package bindingcontroller

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// report sets the conditions. b is nil unless the binding may use its group, and has read it.
func (s *bindingSync) report(ctx context.Context, b *binding.Binding, problem, err error) error {
	lasting := report.Lasting(err, s.failures.Failures())
	if (err != nil && lasting == nil) || (s.object.DeletionTimestamp != nil && err == nil) {
		return nil
	}
	progress := report.Progress{Err: lasting, Targets: ptr.Deref(s.targetsErr.Load(), nil)}
	if problem != nil {
		progress.Err = decide.Refusal{Err: problem}
	}
	conditions := []metav1.Condition{s.reporter.BindingSynced(s.object, progress)}
	switch {
	case b != nil:
		port := balancer.Port{Number: cmp.Or(b.Groups[0].ServicePort, b.Groups[0].Port), TargetGroup: b.Groups[0]}
		port.Members = s.members
		conditions = append(conditions, report.Serving(s.object, []balancer.Port{port}, false))
	case problem != nil:
		conditions = append(conditions, report.Unbound(s.object))
	}
	for _, condition := range conditions {
		condition.ObservedGeneration = s.object.Generation
		if err := s.status.Set(ctx, condition); err != nil {
			return awsapi.Ignore(apierrors.IsNotFound, err)
		}
	}
	return nil
}

// reportDrift tells of targets that someone else has added or removed. In a shared group, that is no drift.
func (s *bindingSync) reportDrift(remembered, read targets.Members, isExpected bool) {
	if isExpected || s.object.Spec.MultiClusterTargetGroup ||
		s.Config.LoadBalancer.DriftPolicy == cloudconfig.DriftOff {
		return
	}
	difference := sets.KeySet(remembered.Registered).SymmetricDifference(sets.KeySet(read.Registered))
	s.reporter.BindingDrift(s.object, sets.List(sets.New(targets.IDs(difference.UnsortedList())...)))
}
