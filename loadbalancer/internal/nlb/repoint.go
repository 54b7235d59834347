package nlb

import (
	"cmp"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Repoint implements balancer.Settings. A listener stays on its target group, whose targets move to a new node port.
func (Settings) Repoint(goal *balancer.Goal, open plan.Plan) balancer.Steps {
	var steps plan.Plan
	for _, group := range goal.Current.TargetGroups {
		edit := editHealthCheck(group, RepointedHealthCheck(group, goal.Spec))
		if len(edit) > 0 {
			// A group's name is made from its health check, so the record must say which port an edited one serves.
			goal.Update.Next.EditedGroups.Add(group.ServicePort, group.Name)
		}
		steps = append(steps, edit...)
	}
	return balancer.Steps{Plan: steps.Requiring(open), Path: securitygroup.Path{HealthChecks: steps}}
}

// RepointedHealthCheck returns the group's, aimed at what the Service now has answering it.
func RepointedHealthCheck(group targets.TargetGroup, wanted *spec.Spec) traffic.HealthCheck {
	check := group.Health
	i := slices.IndexFunc(wanted.Listeners, func(l spec.Listener) bool { return l.Port == group.ServicePort })
	if i < 0 || group.TargetType != wanted.TargetType || wanted.KeepsHealthCheckOn(cmp.Or(check.Port, group.Port)) {
		return check
	}
	want := wanted.Listeners[i].Health
	check.Protocol, check.Port, check.Path = want.Protocol, want.Port, want.Path
	if check.Protocol == traffic.SSL {
		// The Service describes a Classic successor.
		check.Protocol = traffic.TCP
	}
	return check
}
