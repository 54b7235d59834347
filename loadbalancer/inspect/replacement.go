package inspect

import (
	"cmp"
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/scope"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// OtherLoadBalancer is one that a Service has, or will get, besides its active one. Its JSON is a stable format.
type OtherLoadBalancer struct {
	// Name is empty for a successor that cannot be built.
	Name string `json:"name"`
	// Stage is successor, retiring or unwanted.
	Stage    string `json:"stage"`
	WaitsFor string `json:"waitsFor"`
}

func (i *Inspector) otherLoadBalancers(ctx context.Context, service *v1.Service) (others []OtherLoadBalancer) {
	wanted := i.parse(service)
	if !wanted.Life.Replace && !i.reconciler.HasOthers(service) {
		return nil
	}
	_, activeErr := i.reconciler.Decide(ctx, service, scope.Ensure)
	for _, prospect := range i.reconciler.DecideOthers(ctx, service, scope.Ensure, activeErr) {
		others = append(others, describeProspect(prospect, wanted.Life, activeErr))
	}
	return others
}

func describeProspect(prospect reconcile.Prospect, life spec.Life, activeErr error) OtherLoadBalancer {
	other := OtherLoadBalancer{Stage: string(prospect.Stage)}
	if prospect.Err != nil {
		other.WaitsFor = prospect.Err.Error()
		return other
	}
	other.Name = prospect.ID.AWSName()
	for _, lb := range prospect.Observed.Remains {
		other.Name = cmp.Or(lb.Name, other.Name)
	}
	switch prospect.Stage {
	case record.Successor:
		needs, _ := errors.AsType[*balancer.NeedsSuccessor](activeErr)
		ports := prospect.Observed.PortsWithoutHealthyTarget(prospect.Wanted)
		other.WaitsFor = report.Replacement{Needs: needs, Successor: other.Name, UnhealthyPorts: ports}.Waiting()
	case record.Retiring:
		retiring := report.Retiring{Name: other.Name}
		if !life.KeepReplaced {
			retiring.Until = cmp.Or(prospect.Since, time.Now()).Add(life.Overlap)
		}
		other.WaitsFor = retiring.String()
	default:
		other.WaitsFor = "its deletion"
	}
	return other
}

// previewOthers adds what a sync does to the Service's other load balancers, and returns what stops a successor.
func (i *Inspector) previewOthers(ctx context.Context, service *v1.Service, preview *Preview, activeErr error) error {
	life, err := i.parse(service).Life, activeErr
	for _, prospect := range i.reconciler.DecideOthers(ctx, service, scope.Ensure, activeErr) {
		other := describeProspect(prospect, life, activeErr)
		switch {
		case prospect.Stage == record.Successor && prospect.Err == nil:
			err = nil
			preview.add(prospect.Decision, scope.Ensure)
			overlap := life.Overlap.String()
			if life.KeepReplaced {
				overlap = "keep"
			}
			preview.Steps = append(preview.Steps, Step{Action: Publish, Resource: "the hostname of " + other.Name,
				Changes: []Change{{Field: "overlap, after which the old one is deleted", New: overlap}}})
		case prospect.Stage == record.Successor:
			err = prospect.Err
			continue
		case prospect.Stage == record.Unwanted && prospect.Err == nil:
			preview.add(prospect.Decision, scope.Deletion)
			continue
		}
		preview.Warnings = append(preview.Warnings, other.WaitsFor)
	}
	return err
}
