package nlb

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// OnGroup is a call that leaves a target group as Group says.
type OnGroup[Input any] struct {
	Group targets.TargetGroup
	Input Input
}

func onGroup[Input any](group targets.TargetGroup, input Input) OnGroup[Input] {
	group.Members = targets.Members{}
	return OnGroup[Input]{group, input}
}

func arnOrName(group targets.TargetGroup) *string { return new(cmp.Or(group.ARN, group.Name)) }

// needsReplacing reports a difference that no call can edit.
func needsReplacing(group targets.TargetGroup, want spec.Listener, hints record.Hints) bool {
	checksOtherwise := group.Health.Protocol != want.Health.Protocol || group.Health.Interval != want.Health.Interval
	// Each pod is registered with its own port.
	otherPort := group.Port != want.BackendPort && want.TargetType == traffic.Instance
	return otherPort || group.TargetType != want.TargetType || group.Protocol != want.Backend ||
		group.IPv6 != want.IPv6 ||
		(checksOtherwise && hints.UneditableGroups.Has(group.Name))
}

// Uneditable returns the names of the target groups whose health checks AWS has just refused to edit.
func Uneditable(outcome plan.Outcome) []string {
	var names []string
	for _, failure := range outcome.Failures {
		edit, ok := failure.Step.Operation.(plan.Call[OnGroup[elbv2.ModifyTargetGroupInput]])
		if ok && awsapi.IsRefusedEdit(failure.Err) {
			names = append(names, edit.Input.Group.Name)
		}
	}
	return names
}

func (d *differ) createGroup(group targets.TargetGroup) plan.Plan {
	// The timeout is always sent, as AWS's documents disagree on its default.
	health := group.Health
	health.Timeout = cmp.Or(health.Timeout, fitTimeout(defaultTimeout(health.Protocol), health.Interval))
	check := healthInput(health, health.Timeout)
	input := elbv2.CreateTargetGroupInput{
		Name: &group.Name, Port: &group.Port, Protocol: elbv2types.ProtocolEnum(group.Protocol),
		TargetType: elbv2types.TargetTypeEnum(group.TargetType), VpcId: &d.Cluster.VPCID,
		Tags: d.groupTags(group),

		HealthCheckProtocol: check.HealthCheckProtocol, HealthCheckPort: check.HealthCheckPort,
		HealthCheckPath: check.HealthCheckPath, Matcher: check.Matcher,
		HealthCheckIntervalSeconds: &health.Interval, HealthCheckTimeoutSeconds: &health.Timeout,
		HealthyThresholdCount: &health.Healthy, UnhealthyThresholdCount: &health.Unhealthy,
	}
	changes := slices.Concat(plan.Added("protocol", group.Protocol), plan.Added("node port", group.Port))
	if group.TargetType == traffic.IP {
		changes = slices.Concat(plan.Added("protocol", group.Protocol), plan.Added("target type", input.TargetType))
	}
	if group.IPv6 {
		input.IpAddressType = elbv2types.TargetGroupIpAddressTypeEnumIpv6
		changes = append(changes, plan.Added("address type", input.IpAddressType)...)
	}
	changes = append(changes, compareHealth(traffic.HealthCheck{Port: -1}, group.Health).Since(false)...)
	operation := plan.Send(onGroup(group, input))
	return plan.Plan{{Action: plan.Create, Resource: group.String(), Changes: changes, Operation: operation}}
}

func (d *differ) groupTags(group targets.TargetGroup) []elbv2types.Tag {
	backend := fmt.Sprintf("%s:%d", cmp.Or(group.OtherService, d.Service.Name), group.ServicePort)
	tags := awsapi.Tags{}
	if group.OtherService != "" {
		tags[spec.OtherServiceTag] = backend
	}
	return d.ownerTags(d.Service.Namespace+"/"+backend, tags)
}

// diffHealthCheck edits in place: a new group would start with no healthy target.
func (d *differ) diffHealthCheck(group targets.TargetGroup, want traffic.HealthCheck) plan.Plan {
	have := group.Health
	byDefault := fitTimeout(defaultTimeout(want.Protocol), want.Interval)
	want.Timeout = record.Resolve(d.Update, record.HealthTimeout, want.Timeout, byDefault)
	if want.Protocol != have.Protocol && have.Timeout == defaultTimeout(have.Protocol) {
		want.Timeout = cmp.Or(want.Timeout, byDefault)
	}
	want.SuccessCodes = record.Resolve(d.Update, record.SuccessCodes, want.SuccessCodes, spec.DefaultSuccessCodes)
	if group.ARN == "" {
		return nil
	}
	steps := editHealthCheck(group, want)
	d.path.HealthChecks = append(d.path.HealthChecks, steps...)
	return steps.Requiring(d.ingress.NodeRules, d.path.Groups)
}

func editHealthCheck(group targets.TargetGroup, want traffic.HealthCheck) plan.Plan {
	have := group.Health
	input := healthInput(want, have.Timeout)
	if want.Protocol.IsHTTP() {
		// AWS fills the codes in for a new group, but refuses an edit to HTTP without them.
		codes := cmp.Or(want.SuccessCodes, have.SuccessCodes, spec.DefaultSuccessCodes)
		input.Matcher = &elbv2types.Matcher{HttpCode: &codes}
	}
	input.TargetGroupArn, group.Health = &group.ARN, want
	return plan.IfChanged(group.String(), compareHealth(have, want), onGroup(group, input))
}

// defaultTimeout is what AWS gives a check that names none.
func defaultTimeout(protocol traffic.Protocol) int32 {
	if protocol == traffic.HTTP {
		return 6
	}
	return 10
}

// fitTimeout stays below the interval, since AWS refuses an equal timeout for some checks.
func fitTimeout(timeout, interval int32) int32 { return min(timeout, interval-1) }

func compareHealth(have, want traffic.HealthCheck) plan.Changes {
	var changes plan.Changes
	plan.Compare(&changes, "health protocol", have.Protocol, want.Protocol)
	plan.Compare(&changes, "health port", healthPort(have), healthPort(want))
	if want.Protocol.IsHTTP() {
		plan.Compare(&changes, "health path", have.Path, want.Path)
		plan.Compare(&changes, "success codes", have.SuccessCodes, cmp.Or(want.SuccessCodes, have.SuccessCodes))
	}
	plan.Compare(&changes, "health interval", have.Interval, want.Interval)
	plan.Compare(&changes, "health timeout", have.Timeout, cmp.Or(want.Timeout, have.Timeout))
	plan.Compare(&changes, "healthy threshold", have.Healthy, want.Healthy)
	plan.Compare(&changes, "unhealthy threshold", have.Unhealthy, want.Unhealthy)
	return changes
}

func healthPort(check traffic.HealthCheck) string {
	if check.Port == 0 {
		return spec.TrafficPort
	}
	return strconv.Itoa(int(check.Port))
}

// healthInput sends a timeout only if one is wanted, or if the one in force would not fit the interval.
func healthInput(want traffic.HealthCheck, timeoutInForce int32) elbv2.ModifyTargetGroupInput {
	input := elbv2.ModifyTargetGroupInput{
		HealthCheckProtocol: elbv2types.ProtocolEnum(want.Protocol), HealthCheckPort: new(healthPort(want)),
		HealthCheckIntervalSeconds: &want.Interval,
		HealthyThresholdCount:      &want.Healthy, UnhealthyThresholdCount: &want.Unhealthy,
	}
	if want.Protocol.IsHTTP() {
		input.HealthCheckPath = &want.Path
	}
	if want.Protocol.IsHTTP() && want.SuccessCodes != "" {
		input.Matcher = &elbv2types.Matcher{HttpCode: &want.SuccessCodes}
	}
	if fitted := fitTimeout(timeoutInForce, want.Interval); want.Timeout != 0 || fitted != timeoutInForce {
		input.HealthCheckTimeoutSeconds = new(cmp.Or(want.Timeout, fitted))
	}
	return input
}
