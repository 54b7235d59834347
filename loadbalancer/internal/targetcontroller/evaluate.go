package targetcontroller

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// patience is how long a removal waits for a call that it does not need.
const patience = 2 * time.Second

// Purpose says why a binding is evaluated.
type Purpose int

// The purposes.
const (
	// ForChange follows a change of nodes or pods.
	ForChange Purpose = iota
	// AfterEdit follows the publisher's work on the load balancer.
	AfterEdit
	// DuringEdit makes room for the planned target groups too. At other times the edit may be refused.
	DuringEdit
)

// Choose is the one call of the filters. Every plan gets its targets here.
func (c *Controller) Choose(b *binding.Binding, observed binding.Observed, purpose Purpose) (targets.Choice, error) {
	nodes, err := c.Kubernetes.Nodes.List()
	if err != nil {
		return targets.Choice{}, err
	}
	in := targets.Input{
		Nodes: nodes, Name: b.LoadBalancer, Zones: observed.Subnets.Only(b.SubnetIDs).Zones(),
		Groups: observed.Groups, HealthIsFresh: observed.Fresh.Has(binding.Health),
		RemoveOnly: b.Access == binding.RemoveOnly, MaxTargets: c.Config.NodeFilter.MaxTargets, Now: c.Clock.Now(),
	}
	if purpose == DuringEdit || len(observed.Groups) == 0 {
		in.Planned = b.Planned
	}
	switch service := b.Service; b.Backend.Reads() {
	case targets.AllEndpoints:
		in.Endpoints, in.VPCRanges = c.Kubernetes.Endpoints(service), observed.Subnets.Ranges()
		in.PodsAreHidden = c.Kubernetes.PodsAreHidden()
		in.StillRuns = func(pod *podfilter.Endpoint) bool { return c.Kubernetes.StillRuns(service.Namespace, pod) }
	case targets.EndpointNodes:
		in.EndpointNodes = c.Kubernetes.EndpointNodes(service)
	}
	in.OthersStart, in.LeastGateInterval = c.gateChecks.pace(c.Config.Access.Rates)
	if b.Owned != nil {
		in.Owned = b.Owned()
	}
	e := c.entryOf(b.Key)
	if e != nil {
		in.Refusals, in.Earlier = e.currentRefusals(), ptr.Deref(e.earlier.Load(), targets.Earlier{})
	}

	report.FilterRun()
	choice := targets.Choose(b.Backend, in)
	if e != nil {
		e.earlier.Store(new(choice.ForNext()))
	}
	return choice, nil
}

// evaluate makes the reads that the evaluation asks for, and claims the node rules. It shows seen each choice.
func (c *Controller) evaluate(
	ctx context.Context, b *Published, observed binding.Observed, purpose Purpose, seen func(targets.Choice),
) (*binding.Evaluation, error) {
	for {
		choice, err := c.Choose(b.Binding, observed, purpose)
		if err != nil {
			return nil, err
		}
		seen(choice)
		e := b.Evaluate(c.Cluster, observed, choice, c.Claims.Current()[b.LoadBalancer].Rules)
		if e.Lacks != 0 {
			observed = c.complete(ctx, b, &e) // such as fresh health, before a removal rests on it
			continue
		}
		if claim, isKnown := e.Claim(); isKnown {
			c.Claims.Move(b.LoadBalancer, claim) // before any other load balancer may revoke these rules
		}
		return &e, nil
	}
}

func (c *Controller) complete(ctx context.Context, b *Published, e *binding.Evaluation) binding.Observed {
	if e.Targets.CanRemove() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	ask := observe.Completion{Memory: b.Memory, Unlocated: e.Unlocated}
	if e.Lacks.Has(binding.SecurityGroups) {
		ask.SecurityGroupIDs = slices.Concat(c.Kubernetes.Nodes.GroupIDs(), b.SecurityGroupIDs)
	}
	return c.Observer.Complete(ctx, ask, e.Observed, e.Lacks)
}

// Preview is what a sync of a binding would do.
type Preview struct {
	*binding.Evaluation
	Steps plan.Plan
}

// Preview writes nothing. It makes the reads of a sync, and these too.
func (c *Controller) Preview(ctx context.Context, b Published, reads binding.Parts) (Preview, error) {
	observed := c.Observer.Recall(b.Memory, b.Groups)
	lacksHealth := func(group targets.TargetGroup) bool {
		return group.Members.DrainingUnknown || observed.At.Sub(group.Members.ReadAt) >= healthTTL
	}
	if reads.Has(binding.Health) && !slices.ContainsFunc(observed.Groups, lacksHealth) {
		observed.Fresh |= binding.Health
	} else {
		observed.Stale |= reads
	}
	e, err := c.evaluate(awsapi.WithRole(ctx, b.Role), &b, observed, AfterEdit, func(targets.Choice) {})
	if err != nil {
		return Preview{}, err
	}
	steps, err := e.Plan(c.Observer.SecurityGroups.Last(), c.Claims.Current())
	return Preview{e, steps}, err
}
