package loadbalancer

import (
	"context"
	"errors"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
)

// Preview is what a sync of one Service would do. Its JSON is a stable format.
type Preview struct {
	Service  string   `json:"service"`
	Steps    []Step   `json:"steps"`
	Warnings []string `json:"warnings,omitempty"`
	// Error is why the sync would fail. The steps are then those that follow the nodes regardless.
	Error string `json:"error,omitempty"`
}

// Step is one change to one AWS resource.
type Step struct {
	Action     Action   `json:"action"`
	Resource   string   `json:"resource"`
	Changes    []Change `json:"changes,omitempty"`
	Interrupts bool     `json:"interruptsTraffic"`
}

// Action is what a step does to its resource.
type Action = plan.Action

// The actions.
const (
	Create     = plan.Create
	Update     = plan.Update
	Delete     = plan.Delete
	Register   = plan.Register
	Deregister = plan.Deregister
	Authorize  = plan.Authorize
	Revoke     = plan.Revoke
)

// Change is one value before and after a step. An empty side means "not there".
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old"`
	New   string `json:"new"`
	// Note names the node of an instance, and why it leaves.
	Note string `json:"note,omitempty"`
}

// Preview returns what a sync of each Service would do.
func (i *Inspector) Preview(ctx context.Context, services []*v1.Service) ([]Preview, error) {
	passes := min(len(services), 2)
	if passes == 2 {
		// As after a restart, members come first, and with them who needs which shared rule. Any error comes up again below.
		_, _ = each(ctx, i, services, pass{0, passes}, func(ctx context.Context, e *entry, service *v1.Service) (struct{}, error) {
			_, _ = i.m.prepareMembers(ctx, e, service)
			return struct{}{}, nil
		})
	}
	return each(ctx, i, services, pass{passes - 1, passes}, func(ctx context.Context, e *entry, service *v1.Service) (Preview, error) {
		preview, err := i.m.preview(ctx, e, service)
		if err != nil && !errors.Is(err, cloudprovider.ImplementedElsewhere) {
			preview.Error = awsapi.Brief(err).Error()
		}
		preview.Service = keyOf(service).String()
		return preview, nil
	})
}

func (m *Manager) preview(ctx context.Context, e *entry, service *v1.Service) (Preview, error) {
	if awaitsCleanup(service) {
		r, err := m.findRemains(ctx, e, service)
		if err != nil {
			return Preview{Steps: []Step{}}, err
		}
		groupSteps, _ := m.groupSteps(r)
		return Preview{Steps: publish(slices.Concat(r.balancers, groupSteps), nil)}, nil
	}
	p, err := m.prepare(ctx, e, service, startupMaxAge)
	if err == nil {
		warnings := slices.Concat(p.goal.Warnings, p.goal.Noted, nodeWarnings(p.goal.Spec, p.decision, p.goal.Subnets))
		return Preview{Steps: publish(p.steps, p.decision), Warnings: messages(warnings)}, nil
	}
	if change, _ := m.prepareMembers(ctx, e, service); change != nil {
		return Preview{Steps: publish(change.steps, change.decision)}, err
	}
	return Preview{Steps: []Step{}}, err
}

// publish returns steps without the means to run them.
func publish(steps plan.Plan, d *decision) []Step {
	published := make([]Step, len(steps))
	for i, step := range steps {
		published[i] = Step{Action: step.Action, Resource: step.Resource, Interrupts: step.Interrupts}
		var instanceIDs []string
		for _, change := range step.Changes {
			published[i].Changes = append(published[i].Changes, Change{Field: change.Field, Old: change.Old, New: change.New})
			if change.Field == "instance" && (step.Action == plan.Register || step.Action == plan.Deregister) {
				instanceIDs = append(instanceIDs, change.Old+change.New)
			}
		}
		if len(instanceIDs) > 0 {
			for n, note := range d.describe(instanceIDs) {
				published[i].Changes[n].Note = note
			}
			slices.SortStableFunc(published[i].Changes, func(a, b Change) int { return strings.Compare(a.Note, b.Note) })
		}
	}
	return published
}
