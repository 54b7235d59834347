package loadbalancer

import (
	"context"
	"slices"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// decision is who stands behind one load balancer.
type decision struct {
	nodefilter.Result
	roster *nodefilter.Roster
	input  nodefilter.Input
	sync   *members.Sync
	// joining and leaving are the instances by which the load balancer as a whole changes.
	joining, leaving []string
	groups           securitygroup.NodeGroups
	// draining says that a group keeps its rules only for targets that are leaving.
	draining bool
}

// filter is the one call of the node filter. Every entry point gets its targets here.
func (m *Manager) filter(ctx context.Context, e *entry, s *spec.Spec, known *memory, ports int, v vpc) (*decision, error) {
	roster, err := m.nodes.roster(e.offered.Load())
	if err != nil {
		return nil, err
	}
	d := &decision{roster: roster, input: nodefilter.Input{Selection: e.selectionOf(s), Rejected: e.rejected(m.clock.Now())}}
	if d.input.Local {
		d.input.EndpointNodes = m.kube.endpointNodes(s.Service)
	}
	evaluate := func() {
		d.input.Registered = members.Union(known.state.Registries())
		d.input.Quota = m.quota(e, s, known.state, ports, v.subnets.Only(known.state.Facts().SubnetIDs))
		filterRuns.Inc()
		d.Result = nodefilter.Evaluate(roster, d.input)
	}
	evaluate()
	// Remembered health is not good enough to take the last healthy target away by.
	if d.NeedsHealth && !known.freshHealth {
		if err := m.readMembers(ctx, known, true); err != nil {
			return nil, err
		}
		evaluate()
	}
	d.joining, d.leaving = d.Targets.Missing(d.input.Registered), d.Targets.Surplus(d.input.Registered)
	d.sync = members.NewSync(d.Targets)
	d.sync.Now = m.clock.Now()
	d.sync.Crowded = slices.ContainsFunc(d.Verdicts, func(v nodefilter.Verdict) bool { return v.Reason == nodefilter.OverQuota })
	return d, nil
}

// selectionOf keeps to the last good selection while a Service's is malformed.
func (e *entry) selectionOf(s *spec.Spec) nodefilter.Selection {
	selection := s.Nodes
	if !selection.Unreadable {
		e.selection = &selection
	} else if e.selection != nil {
		selection = *e.selection
		selection.Local = s.Nodes.Local
	}
	return selection
}

// lookAgainIn returns when the decision may change with no event to say so, or 0.
func (d *decision) lookAgainIn(e *entry, now time.Time) time.Duration {
	var soonest time.Duration
	consider := func(applies bool, wait time.Duration) {
		if applies && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	consider(d.draining, drainingDelay)
	consider(len(d.sync.Rejected) > 0 || d.sync.Full, time.Millisecond)
	consider(d.groups.Unlisted, retryDelay)
	for _, verdict := range d.Verdicts {
		consider(verdict.Exception == nodefilter.LastHealthy, retryDelay)
	}
	consider(e.ceiling.until.After(now), e.ceiling.until.Sub(now))
	for _, r := range e.rejections {
		consider(r.until.After(now), r.until.Sub(now))
	}
	return soonest
}
