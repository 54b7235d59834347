package balancer

import (
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Settings is the rest of a load balancer of one kind, which may be absent.
type Settings interface {
	// Serves reports whether the load balancer has a listener of these protocols.
	Serves(spec.Listener) bool
	// Diff returns the steps towards the goal, or an error for an edit that AWS cannot make.
	Diff(*Goal, Admission) (Steps, error)
}

// Goal is a Spec with everything looked up that it only names.
type Goal struct {
	*spec.Spec
	ID      ownership.LoadBalancer
	Current LoadBalancer
	// Subnets are the wanted ones, and Moves the way there for a load balancer that exists.
	Subnets subnets.Subnets
	Moves   []subnets.Stage
	// ElasticIPsByZone pairs the Spec's with Subnets.
	ElasticIPsByZone map[string]string
	// GroupRefs are the security groups to attach, the primary one first.
	GroupRefs []string
	// ByAddress says that nodes admit the load balancer's clients by their addresses.
	ByAddress bool

	TagEdit tags.Edit
	Targets targets.Choice
	Update  *record.Update
	// Noted gathers the warnings that come of comparing the Service with AWS.
	Noted []spec.Warning
}

// Warn notes something that the Service's owner should hear of.
func (g *Goal) Warn(reason spec.Reason, format string, args ...any) {
	g.Noted = append(g.Noted, spec.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// ResolveTLSPolicy returns the policy to enforce on secure listeners, or "" to leave it.
func (g *Goal) ResolveTLSPolicy() string {
	return record.Resolve(g.Update, record.TLSPolicy, g.TLSPolicy, spec.DefaultTLSPolicy)
}

// Admission is the steps that let traffic through security groups. Whatever sends it a new way requires them.
type Admission struct {
	// OwnGroups make and open the load balancer's groups, and NodeRules open the nodes'.
	OwnGroups, NodeRules plan.Plan
}

// Steps returns all of the steps.
func (a Admission) Steps() plan.Plan { return slices.Concat(a.OwnGroups, a.NodeRules) }

// Steps is a kind's part of a plan.
type Steps struct {
	Plan plan.Plan
	// Path names those of the steps that old security group rules must outlast.
	Path securitygroup.Path
	// Unread counts the values that had to be left out, as IAM hides what AWS has.
	Unread int
}

// MoveStep describes one stage of a change of subnets.
func (g *Goal) MoveStep(stage subnets.Stage, operation plan.Operation) *plan.Step {
	return &plan.Step{
		Action: plan.Update, Resource: g.ID.String(), Operation: operation, Interrupts: len(stage.Removed) > 0,
		Changes: append(plan.Added("subnet", stage.Added.IDs()...), plan.Removed("subnet", stage.Removed.IDs()...)...),
	}
}

// ListenerName is what a plan calls the listener on a port.
func ListenerName(port int32) string { return fmt.Sprintf("listener %d", port) }
