package inspect

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/replacement"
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
	next, err := i.reconciler.PreviewReplacement(ctx, service)
	if err != nil {
		return []OtherLoadBalancer{{Stage: string(record.Successor), WaitsFor: err.Error()}}
	}
	for _, lb := range next.LoadBalancers {
		if stage := next.Roles[lb.Ordinal].Stage; stage != record.Active {
			others = append(others, OtherLoadBalancer{lb.Name, string(stage), waitsFor(next.Move, lb)})
		}
	}
	return others
}

func waitsFor(move replacement.Move, lb reconcile.LoadBalancerPreview) string {
	if lb.Err != nil {
		return lb.Err.Error()
	}
	switch move.Roles[lb.Ordinal].Stage {
	case record.Successor:
		move.Successor = lb.Name
		move.UnhealthyPorts = lb.Decision.Observed.PortsWithoutHealthyTarget(lb.Decision.Wanted)
		return move.Waiting()
	case record.Unwanted:
		return "its deletion"
	}
	for _, retiring := range move.Retiring {
		if retiring.Ordinal == lb.Ordinal {
			return retiring.String()
		}
	}
	return "the new hostname in the Service's status"
}

// addReplacement adds what a sync does to the Service's other load balancers, and returns what stops a successor.
func (preview *Preview) addReplacement(next reconcile.ReplacementPreview, lifecycle spec.Lifecycle) (err error) {
	for _, lb := range next.LoadBalancers {
		stage := next.Roles[lb.Ordinal].Stage
		switch {
		case stage == record.Successor && lb.Err != nil:
			err = lb.Err
			continue
		case lb.Err != nil:
		case stage == record.Successor:
			preview.addConfiguration(lb.Decision)
			preview.Steps = append(preview.Steps, publication(lb.Name, lifecycle))
		case stage == record.Unwanted:
			preview.addDeletion(lb.Decision)
			continue
		default:
			preview.addSteps(lb.Decision.Plan, lb.Decision.Targets)
			preview.addWarnings(lb.Decision.Warnings)
		}
		if stage != record.Active {
			preview.Warnings = append(preview.Warnings, waitsFor(next.Move, lb))
		}
	}
	return err
}

func publication(name string, lifecycle spec.Lifecycle) Step {
	overlap := lifecycle.Overlap.String()
	if lifecycle.KeepReplaced {
		overlap = "keep"
	}
	return Step{
		Action: Publish, Resource: "the hostname of " + name,
		Changes: []Change{{Field: "overlap, after which the old one is deleted", New: overlap}},
	}
}
