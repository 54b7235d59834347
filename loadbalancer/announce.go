package loadbalancer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// announce publishes a decision that has been carried out: as metrics, and as one event if it changed the members.
func (m *Manager) announce(e *entry, service *v1.Service, d *decision) {
	excluded := map[nodefilter.Reason]int{}
	for i := range d.Verdicts {
		if !d.Verdicts[i].Target {
			excluded[d.Verdicts[i].Reason]++
		}
	}
	measureTargets(keyOf(service), d.Targets.Len(), excluded)

	waitedSince := e.waitingSince
	e.waitingSince = time.Time{}
	if len(d.joining)+len(d.leaving) == 0 {
		return
	}
	registered := members.Union(e.memory.state.Registries())
	joined := slices.DeleteFunc(d.joining, func(id string) bool { _, taken := registered[id]; return !taken })
	var parts []string
	for _, change := range []struct {
		action plan.Action
		ids    []string
	}{{plan.Register, joined}, {plan.Deregister, d.leaving}} {
		if len(change.ids) == 0 {
			continue
		}
		parts = append(parts, fmt.Sprintf("%sed %s", change.action, some(d.describe(change.ids))))
		if !waitedSince.IsZero() {
			changeSeconds.WithLabelValues(string(change.action)).Observe(time.Since(waitedSince).Seconds())
		}
	}
	if len(parts) > 0 {
		parts = append(parts, fmt.Sprintf("targets: %d of %d nodes", d.Targets.Len(), len(d.Verdicts)))
		m.kube.event(service, v1.EventTypeNormal, spec.TargetsChanged, strings.Join(append(parts, countsByReason(excluded)...), "; "))
	}
}

func countsByReason(excluded map[nodefilter.Reason]int) []string {
	var counts []string
	for _, reason := range nodefilter.Reasons {
		if excluded[reason] > 0 {
			counts = append(counts, fmt.Sprintf("%s %d", reason, excluded[reason]))
		}
	}
	if len(counts) == 0 {
		return nil
	}
	return []string{"excluded: " + strings.Join(counts, ", ")}
}

// describe returns each instance's node, with the reason if it is no target.
func (d *decision) describe(instanceIDs []string) []string {
	names := make(map[string]string, len(instanceIDs))
	for _, id := range instanceIDs {
		names[id] = id + " (no Node)"
	}
	for i := range d.Verdicts {
		if v := &d.Verdicts[i]; names[v.Node.InstanceID] != "" {
			if names[v.Node.InstanceID] = v.Node.Name; !v.Target {
				names[v.Node.InstanceID] += " (" + string(v.Reason) + ")"
			}
		}
	}
	described := make([]string, len(instanceIDs))
	for i, id := range instanceIDs {
		described[i] = names[id]
	}
	return described
}
