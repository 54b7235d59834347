// Package balancer is what the pipeline asks of a kind of load balancer.
package balancer

import (
	"context"
	"fmt"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

// State is one Service's load balancer as observed, which may be "absent".
// The Read methods reach AWS; the others are pure.
type State interface {
	Facts() *Facts
	// Registries returns what instances are registered with.
	Registries() []members.Registry

	// ReadMembers reads who is registered, with their health if that is asked for or comes free.
	ReadMembers(ctx context.Context, reader Reader, health bool) error
	// ReadTags reads the load balancer's own tags.
	ReadTags(context.Context, awsapi.Readers) (awsapi.Tags, error)
	// ReadSettings reads the rest of what Diff compares.
	ReadSettings(ctx context.Context, reader Reader, s *spec.Spec, old record.Record) error

	// Backends returns the node side of each listener, as far as ReadMembers needs to know it.
	Backends() []spec.Listener
	// Serves reports whether the load balancer has a listener of these protocols.
	Serves(spec.Listener) bool
	// Diff returns the steps towards the goal. When they have run, Facts and Registries describe it.
	Diff(*Goal) Steps
	// Removal returns the steps that delete everything of this kind.
	Removal(*spec.Spec, *record.Ledger) plan.Plan
}

// Facts is what both kinds have.
type Facts struct {
	Kind     spec.Kind
	Exists   bool
	Hostname string
	Internal bool
	// Failure is why AWS could not set the load balancer up, if it could not.
	Failure string

	SubnetIDs, GroupIDs []string
	// Tags is nil if IAM does not allow reading them.
	Tags awsapi.Tags
}

// Goal is a Spec with everything looked up that it only names.
type Goal struct {
	*spec.Spec
	// Subnets are the wanted ones, and Moves the way there for a load balancer that exists.
	Subnets subnets.Subnets
	Moves   []subnets.Stage
	// GroupRefs are the security groups to attach. Resolve turns them into IDs when a step runs.
	GroupRefs []string
	Resolve   func(refs []string) []string

	TagEdit tags.Edit
	Members *members.Sync
	Ledger  *record.Ledger
	// Noted gathers warnings from the diff.
	Noted []spec.Warning
	// Incomplete says that the diff had to leave some setting out.
	Incomplete bool
	// Refusal is set by a diff that finds an edit which AWS cannot make.
	Refusal error
}

// Warn notes something that the Service's owner should hear of.
func (g *Goal) Warn(reason spec.Reason, format string, args ...any) {
	g.Noted = append(g.Noted, spec.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// ResolveTLSPolicy returns the policy to enforce on secure listeners, or "" to leave it.
func (g *Goal) ResolveTLSPolicy() string {
	return record.Resolve(g.Ledger, "tls-policy", g.TLSPolicy, spec.DefaultTLSPolicy)
}

// Steps is a kind's part of a plan. Node rules are opened before Build, and closed after Retire.
type Steps struct {
	// Build makes and changes things, and registers.
	Build plan.Plan
	// Retire deregisters, and removes what Build has replaced.
	Retire plan.Plan
	// Done, if set, brings the State up to date once the steps have run.
	Done func()
}

// MoveStep describes one stage of a change of subnets.
func MoveStep(resource string, stage subnets.Stage) plan.Step {
	return plan.Step{
		Action: plan.Update, Resource: resource, Interrupts: len(stage.Removed) > 0,
		Changes: append(plan.Added("subnet", stage.Added.IDs()...), plan.Removed("subnet", stage.Removed.IDs()...)...),
	}
}

// ForeignError says that a load balancer has the Service's name, but is someone else's.
type ForeignError struct{ Name, Why string }

func (e ForeignError) Error() string {
	return fmt.Sprintf("load balancer %s has this Service's name but %s, so it is left alone; recreate the Service to get a new name", e.Name, e.Why)
}
