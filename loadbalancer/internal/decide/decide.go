package decide

import (
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
)

// Decision is a goal and the steps that lead there.
type Decision struct {
	*Goal
	Plan plan.Plan
	// Switchover is the steps after which traffic uses no node rules but NodeRules.
	Switchover plan.Plan
	// Unread counts the values that the plan had to leave out, as IAM hides what AWS has.
	Unread int
	// unasked counts those that AWS has, and that the Service as it applies does not ask for.
	unasked  int
	Warnings []event.Warning
	// Waits are the edits that a later sync is to make.
	Waits []balancer.Wait
	// Retained says that nothing is left to do after this plan but to keep the load balancer.
	Retained bool
}

// Decide returns the steps towards the goal. groups and claims must be from after the goal's claim was made:
// a rule that was revoked before then must not count as there.
func Decide(goal *Goal, groups securitygroup.Groups, claims securitygroup.Claims) (*Decision, error) {
	d := &Decision{Goal: goal}
	if err := goal.plan(d, groups, claims); err != nil {
		return nil, Refusal{err}
	}
	d.Plan = d.Plan.Feasible()
	if err := d.proveOwnership(groups); err != nil {
		return nil, err
	}
	return d, nil
}
