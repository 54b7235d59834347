package gateway

import (
	"context"
	"net/url"
	"slices"

	"github.com/beevik/etree"
)

// Health is a target's state, with the words that ELB's two APIs have for it.
type Health struct{ state, reason, classicState, classicDescription string }

// The states of a target.
var (
	Initial = Health{"initial", "Elb.InitialHealthChecking", "OutOfService",
		"Instance registration is still in progress."}
	Healthy   = Health{"healthy", "", "InService", "N/A"}
	Unhealthy = Health{"unhealthy", "Target.FailedHealthChecks", "OutOfService",
		"Instance has failed at least the UnhealthyThreshold number of health checks consecutively."}
	Unused = Health{"unused", "Target.NotInUse", "OutOfService",
		"Instance is in the EC2 Availability Zone for which LoadBalancer is not configured to route traffic to."}
	Draining = Health{"draining", "Target.DeregistrationInProgress", "InService",
		"Instance deregistration currently in progress."}
)

// ReportHealth answers with the given states of a group's targets, in place of the emulator's. A Classic load
// balancer's name counts as a group, and its targets have no port.
//
// The states may trail the emulator. So a target that only the emulator has is new, and one that it lacks is draining.
func ReportHealth(statesOf func(group string) map[Target]Health) Interceptor {
	return func(ctx context.Context, call Call, next Handler) Response {
		var api healthAPI
		switch {
		case call.Is(ELBv2, "DescribeTargetHealth"):
			api = healthAPI{"TargetGroupArn", "//TargetHealthDescriptions", "Target/Id", "Targets.member", "Id"}
		case call.Is(ELB, "DescribeInstanceHealth"):
			api = healthAPI{"LoadBalancerName", "//InstanceStates", "InstanceId", "Instances.member", "InstanceId"}
		default:
			return next(ctx, call)
		}
		return next(ctx, call.without("Targets", "Instances")).edit(api.list, func(list *etree.Element) {
			api.rewrite(call, list, statesOf(call.Params.Get(api.groupParam)))
		})
	}
}

// healthAPI holds the names in a call for health, and the paths in its answer.
type healthAPI struct{ groupParam, list, id, filterParam, filterID string }

func (api healthAPI) rewrite(call Call, list *etree.Element, known map[Target]Health) {
	states := map[Target]Health{}
	for target := range known {
		states[target] = Draining
	}
	for _, member := range list.ChildElements() {
		target := Target{call.Params.Get(api.groupParam), textOf(member, api.id), textOf(member, "Target/Port")}
		if states[target] = known[target]; known[target] == (Health{}) || known[target] == Draining {
			states[target] = Initial
		}
		list.RemoveChild(member)
	}
	filter := call.Members(api.filterParam)
	for target, health := range states {
		isAsked := func(asked url.Values) bool { return asked.Get(api.filterID) == target.ID }
		switch {
		case len(filter) > 0 && !slices.ContainsFunc(filter, isAsked):
		case call.API == ELB:
			addMember(list, api.id, target.ID, "State", health.classicState, "Description", health.classicDescription)
		default:
			addMember(list, api.id, target.ID, "Target/Port", target.Port,
				"TargetHealth/State", health.state, "TargetHealth/Reason", health.reason)
		}
	}
}
