package balancer

import (
	"fmt"
	"slices"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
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
	Diff(*Goal, IngressSteps) (Steps, error)
	// Repoint returns only the steps that keep a replaced load balancer's listeners and health checks on ports that
	// answer. They require the steps that open those ports.
	Repoint(goal *Goal, open plan.Plan) Steps
}

// Goal is a Spec with everything looked up that it only names.
type Goal struct {
	*spec.Spec
	ID      ownership.LoadBalancer
	Current LoadBalancer
	// Subnets are the wanted ones, and Moves the way there for a load balancer that exists.
	Subnets subnets.Subnets
	Moves   []subnets.Change
	// Reads says where the targets are, and whether their health is fresh.
	Reads binding.Reads
	// ElasticIPsByZone pairs the Spec's with Subnets.
	ElasticIPsByZone map[string]string
	// GroupRefs are the security groups to attach, the primary one first.
	GroupRefs []string
	// ByAddress says that nodes admit the load balancer's clients by their addresses.
	ByAddress bool

	// NamedGroups are those that the Service names by ARN, and may use.
	NamedGroups targets.TargetGroups
	TagEdit     tags.Edit
	Targets     targets.Choice
	Update      *record.Update
	Now         time.Time
	// Noted gathers the warnings that come of comparing the Service with AWS.
	Noted []event.Warning
	// Waits gathers the edits that a later sync is to make.
	Waits []Wait
}

// Wait is why an edit is not finished yet. Its reason is that of the Service's condition: never change one.
type Wait struct{ Reason, Message string }

// Warn notes something that the Service's owner should hear of.
func (g *Goal) Warn(reason event.Reason, format string, args ...any) {
	g.Noted = append(g.Noted, event.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// ResolveTLSPolicy returns the policy to enforce on secure listeners, or "" to leave it.
func (g *Goal) ResolveTLSPolicy() string {
	return record.Resolve(g.Update, record.TLSPolicy, g.TLSPolicy, spec.DefaultTLSPolicy)
}

// IngressSteps is the steps that let traffic through security groups. Whatever sends it a new way requires them.
type IngressSteps struct {
	// OwnGroups make and open the load balancer's groups, and NodeRules open the nodes'.
	OwnGroups, NodeRules plan.Plan
}

// Steps returns all of the steps.
func (a IngressSteps) Steps() plan.Plan { return slices.Concat(a.OwnGroups, a.NodeRules) }

// Steps is a kind's part of a plan.
type Steps struct {
	Plan plan.Plan
	// Path names those of the steps that old security group rules must outlast.
	Path securitygroup.Path
	// Unread counts the values that had to be left out, as IAM hides what AWS has.
	Unread int
	// Unasked counts the target groups that send the proxy protocol header although the goal says nothing of it.
	Unasked int
}

// ListenerName is what a plan calls the listener on a port.
func ListenerName(port int32) string { return fmt.Sprintf("listener %d", port) }
