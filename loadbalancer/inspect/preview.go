package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/decide"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Preview is what a sync of one Service would do. Its JSON is a stable format.
type Preview struct {
	Service  string         `json:"service"`
	Steps    []Step         `json:"steps"`
	Dormant  []DormantValue `json:"dormant,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	// Refused are the edits that the sync would leave out. The steps are those for the rest.
	Refused []string `json:"refused,omitempty"`
	// Error is why the sync would fail. The steps are then those that follow the nodes regardless.
	Error string `json:"error,omitempty"`
}

// IsRefused reports whether the controller would refuse the Service, or some of it.
func (preview *Preview) IsRefused() bool { return preview.Error != "" || len(preview.Refused) > 0 }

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
	Adopt      = plan.Adopt
	// Publish puts a successor's hostname in the Service's status.
	Publish Action = "publish"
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
		// As after a restart, targets come first, and with them who needs which shared rule.
		// Any error comes up again below.
		each(ctx, i, services, pass{0, passes}, i.previewTargets)
	}
	previews := each(ctx, i, services, pass{passes - 1, passes}, i.preview)
	revokes := func(step Step) bool { return step.Action == Revoke }
	for n := range previews {
		// A Service that was looked at later may need the rule for an edit of its own.
		if passes == 2 && slices.ContainsFunc(previews[n].Steps, revokes) {
			previews[n] = i.preview(ctx, services[n])
		}
	}
	return previews, ctx.Err()
}

func (i *Inspector) preview(ctx context.Context, service *v1.Service) Preview {
	preview := newPreview(service)
	var err error
	if i.awaitsCleanup(service) {
		var decision *decide.Decision
		if decision, err = i.reconciler.PreviewDeletion(ctx, service); err == nil {
			preview.addDeletion(decision)
		}
	} else {
		preview, err = i.previewConfiguration(ctx, service)
	}
	if err != nil && !errors.Is(err, cloudprovider.ImplementedElsewhere) {
		preview.Error = awsapi.Brief(err).Error()
	}
	preview.Warnings = append(preview.Warnings, i.lbcWarnings(service)...)
	return preview
}

func newPreview(service *v1.Service) Preview {
	return Preview{Service: kube.KeyOf(service).String(), Steps: []Step{}}
}

func (i *Inspector) previewConfiguration(ctx context.Context, service *v1.Service) (Preview, error) {
	decision, err := i.reconciler.PreviewConfiguration(ctx, service)
	next, moveErr := i.reconciler.PreviewReplacement(ctx, service)
	isReplaced := moveErr == nil && next.Roles.Wanted() != next.Roles.Active()

	preview := newPreview(service)
	if err == nil && !isReplaced {
		preview.addConfiguration(decision)
		i.addOtherServices(ctx, &preview, service, decision)
	} else {
		preview = i.previewTargets(ctx, service)
	}
	if isReplaced {
		err = nil
	}
	successorErr := preview.addReplacement(next, i.parse(service).Lifecycle)
	return preview, cmp.Or(moveErr, successorErr, err)
}

// previewTargets returns the steps that follow the nodes whatever is wrong with the Service.
func (i *Inspector) previewTargets(ctx context.Context, service *v1.Service) Preview {
	preview := newPreview(service)
	lb, err := i.reconciler.PreviewTargets(ctx, service, 0)
	if err != nil {
		return preview
	}
	for _, b := range lb.Bindings {
		preview.addSteps(b.Steps, b.Targets)
		if lb.Wanted.HandedOver() {
			preview.addWarnings(b.TargetWarnings(b.Subnets().Zones()))
		}
	}
	return preview
}

// addOtherServices adds the steps for their targets, which are no part of the configuration's plan.
func (i *Inspector) addOtherServices(
	ctx context.Context, preview *Preview, service *v1.Service, decision *decide.Decision,
) {
	if len(decision.Observed.TargetGroups.OtherServices()) == 0 {
		return
	}
	lb, _ := i.reconciler.PreviewTargets(ctx, service, 0) // The configuration has just read the same.
	for _, b := range lb.Bindings {
		if b.OtherService != "" {
			preview.addSteps(b.Steps, b.Targets)
		}
	}
}

func (preview *Preview) addConfiguration(decision *decide.Decision) {
	preview.addSteps(decision.Plan, decision.Targets)
	preview.Dormant = dormantValues(decision.Wanted)
	if !decision.Adopts() {
		preview.addWarnings(decision.Warnings)
		preview.addWarnings(decision.Evaluation.TargetWarnings(decision.Subnets().Zones()))
	}
	for _, wait := range decision.Waits {
		preview.Warnings = append(preview.Warnings, wait.Message)
	}
}

func (preview *Preview) addDeletion(decision *decide.Decision) {
	preview.addSteps(decision.Plan, decision.Targets)
	if decision.Retains() {
		preview.Warnings = append(preview.Warnings, "the load balancer itself is retained")
	}
}

func (preview *Preview) addSteps(steps plan.Plan, choice targets.Choice) {
	for _, step := range steps {
		preview.Steps = append(preview.Steps, publish(step, choice))
	}
}

func (preview *Preview) addWarnings(warnings []event.Warning) {
	preview.Refused = append(preview.Refused, report.Unapplied(warnings)...)
	for _, warning := range warnings {
		preview.Warnings = append(preview.Warnings, warning.Message)
	}
}

// publish returns a step without the means to run it.
func publish(step *plan.Step, choice targets.Choice) Step {
	published := Step{Action: step.Action, Resource: step.Resource, Interrupts: step.Interrupts}
	var instanceIDs []string
	for _, change := range step.Changes {
		published.Changes = append(published.Changes, Change{Field: change.Field, Old: change.Old, New: change.New})
		instanceIDs = append(instanceIDs, change.Old+change.New)
	}
	if _, changesTargets := targets.ChangeOf(step); changesTargets {
		for n, note := range choice.Describe(instanceIDs) {
			if field := published.Changes[n].Field; field == targets.InstanceField || field == targets.AddressField {
				published.Changes[n].Note = note
			}
		}
		slices.SortStableFunc(published.Changes, func(a, b Change) int { return strings.Compare(a.Note, b.Note) })
	}
	return published
}
