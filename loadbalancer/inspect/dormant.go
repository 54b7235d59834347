package inspect

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// DormantValue is something that an inherited load balancer goes without. Its JSON is a stable format.
type DormantValue struct {
	Name            string `json:"name"`
	Description     string `json:"description"`
	RestrictsAccess bool   `json:"restrictsAccess"`
}

func dormantValues(wanted *spec.Spec) []DormantValue {
	var values []DormantValue
	for _, setting := range wanted.Dormant {
		values = append(values, DormantValue{setting.Name, setting.Description, setting.RestrictsAccess})
	}
	return values
}

// dormantValuesOf reads the whole load balancer if anything seems dormant: before the controller has
// recorded what is, all that can be does.
func (i *Inspector) dormantValuesOf(ctx context.Context, service *v1.Service, wanted *spec.Spec) []DormantValue {
	if len(wanted.Dormant) > 0 {
		if whole, err := i.reconciler.PreviewConfiguration(ctx, service); err == nil {
			wanted = whole.Wanted
		}
	}
	return dormantValues(wanted)
}

// checkAccess fails for each load balancer that admits clients whom its Service shuts out.
func (c checkup) checkAccess(ctx context.Context, check *Check) error {
	if c.reconciler == nil {
		return nil
	}
	services := slices.DeleteFunc(c.Services(), c.awaitsCleanup)
	type outcome struct {
		warnings []event.Warning
		err      error
	}
	all := each(ctx, c.Inspector, services, pass{0, 1}, func(ctx context.Context, service *v1.Service) (o outcome) {
		o.warnings, o.err = c.settingsWarnings(ctx, service)
		return o
	})
	for n, found := range all {
		if found.err != nil {
			return fmt.Errorf("%s: %w", kube.KeyOf(services[n]), awsapi.Brief(found.err))
		}
		for _, warning := range found.warnings {
			if warning.LeavesOpen {
				check.Add(Fail, kube.KeyOf(services[n]).String()+" is more open than it asks to be", warning.Message)
			}
		}
	}
	if len(services) > 0 {
		check.Otherwise("No load balancer is more open than its Service asks")
	}
	return nil
}

// settingsWarnings falls back on what the Service and its record tell, if it cannot be applied.
func (i *Inspector) settingsWarnings(ctx context.Context, service *v1.Service) ([]event.Warning, error) {
	if decision, err := i.reconciler.PreviewConfiguration(ctx, service); err == nil {
		return slices.Concat(decision.Warnings, decision.Wanted.DormantWarnings()), nil
	}
	preview, err := i.reconciler.PreviewTargets(ctx, service, 0)
	if isLeftAlone(err) {
		return nil, nil
	}
	if err != nil || !preview.Exists {
		return nil, err
	}
	return slices.Concat(preview.Wanted.Warnings, preview.Wanted.DormantWarnings()), nil
}
