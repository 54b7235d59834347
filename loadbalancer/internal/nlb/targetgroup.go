package nlb

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// defaultTimeout is what AWS gives a check that names none.
func defaultTimeout(protocol spec.Protocol) int32 {
	if protocol == spec.HTTP {
		return 6
	}
	return 10
}

type targetGroup struct {
	// arn is empty until the plan has created the group.
	arn, name string
	port      int32
	protocol  spec.Protocol
	ipv6      bool
	health    spec.HealthCheck
	targets   members.Set
	// uneditable says that AWS has refused an edit of the health check.
	uneditable bool
	// strays are instances that someone registered on other ports.
	strays []types.TargetDescription
	// attributes is nil where they were not read.
	attributes spec.Attributes
}

func (g *targetGroup) String() string { return "target group " + g.name }

func describeGroup(found GroupDescription) *targetGroup {
	// "traffic-port" is no number, and so becomes 0.
	healthPort, _ := strconv.ParseUint(aws.ToString(found.HealthCheckPort), 10, 16)
	var successCodes string
	if found.Matcher != nil {
		successCodes = aws.ToString(found.Matcher.HttpCode)
	}
	return &targetGroup{
		ipv6: found.IpAddressType == types.TargetGroupIpAddressTypeEnumIpv6,
		arn:  aws.ToString(found.TargetGroupArn), name: aws.ToString(found.TargetGroupName),
		port: aws.ToInt32(found.Port), protocol: spec.Protocol(found.Protocol), targets: members.NewSet(),
		health: spec.HealthCheck{
			Protocol: spec.Protocol(found.HealthCheckProtocol), Port: int32(healthPort), Path: aws.ToString(found.HealthCheckPath), SuccessCodes: successCodes,
			Interval: aws.ToInt32(found.HealthCheckIntervalSeconds), Timeout: aws.ToInt32(found.HealthCheckTimeoutSeconds),
			Healthy: aws.ToInt32(found.HealthyThresholdCount), Unhealthy: aws.ToInt32(found.UnhealthyThresholdCount),
		},
	}
}

func newGroup(id spec.Identity, want spec.Listener) *targetGroup {
	group := &targetGroup{port: want.NodePort, protocol: want.Backend, ipv6: want.IPv6, health: want.Health, targets: members.NewSet(), attributes: targetGroupDefaults(want.Backend)}
	group.name = group.nameFor(id, want.Port)
	return group
}

// needsReplacing reports a difference that no call can edit.
func (g *targetGroup) needsReplacing(want spec.Listener) bool {
	return g.port != want.NodePort || g.protocol != want.Backend || g.ipv6 != want.IPv6 ||
		(g.uneditable && (g.health.Protocol != want.Health.Protocol || g.health.Interval != want.Health.Interval))
}

// groupFor returns the target group that a listener can keep, or that an
// interrupted sync made for it, or nil.
func (b *Balancer) groupFor(want spec.Listener) *targetGroup {
	if have := b.listeners[want.Port]; have != nil && have.group != nil && !have.group.needsReplacing(want) {
		return have.group
	}
	name, all := newGroup(b.id, want).name, slices.Concat(b.serving, b.loose)
	if i := slices.IndexFunc(all, func(group *targetGroup) bool { return group.name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func (g *targetGroup) create(goal *balancer.Goal) plan.Step {
	// The timeout is always sent, as AWS's documents disagree on its default.
	health := g.health
	health.Timeout = cmp.Or(health.Timeout, fitTimeout(defaultTimeout(health.Protocol), health.Interval))
	check := healthInput(health, health.Timeout)
	changes := slices.Concat(plan.Added("protocol", g.protocol), plan.Added("node port", g.port))
	var family types.TargetGroupIpAddressTypeEnum
	if g.ipv6 {
		family = types.TargetGroupIpAddressTypeEnumIpv6
		changes = append(changes, plan.Added("address type", family)...)
	}
	return plan.Step{
		Action: plan.Create, Resource: g.String(),
		Changes: slices.Concat(changes, compareHealth(spec.HealthCheck{Port: -1}, g.health).Since(false)),
		Run: func(ctx context.Context, w awsapi.Writers) error {
			created, err := w.ELBV2.CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{
				Name: &g.name, Port: &g.port, Protocol: types.ProtocolEnum(g.protocol), TargetType: types.TargetTypeEnumInstance, VpcId: &goal.Cluster.VPCID, IpAddressType: family,
				HealthCheckProtocol: check.HealthCheckProtocol, HealthCheckPort: check.HealthCheckPort, HealthCheckPath: check.HealthCheckPath,
				HealthCheckIntervalSeconds: check.HealthCheckIntervalSeconds, HealthCheckTimeoutSeconds: check.HealthCheckTimeoutSeconds,
				HealthyThresholdCount: check.HealthyThresholdCount, UnhealthyThresholdCount: check.UnhealthyThresholdCount, Matcher: check.Matcher,
				Tags: pairsOf[types.Tag](goal.TagsWith(goal.OwnerTags())),
			})
			if err != nil {
				return err
			}
			made, err := only(created.TargetGroups)
			g.arn = aws.ToString(made.TargetGroupArn)
			return err
		},
	}
}

// diffHealthCheck edits in place: a new group would start with no healthy target.
func (g *targetGroup) diffHealthCheck(goal *balancer.Goal, want spec.HealthCheck) plan.Plan {
	byDefault := fitTimeout(defaultTimeout(want.Protocol), want.Interval)
	want.Timeout = record.Resolve(goal.Ledger, "health-timeout", want.Timeout, byDefault)
	if want.Protocol != g.health.Protocol && g.health.Timeout == defaultTimeout(g.health.Protocol) {
		want.Timeout = cmp.Or(want.Timeout, byDefault)
	}
	want.SuccessCodes = record.Resolve(goal.Ledger, "success-codes", want.SuccessCodes, spec.DefaultSuccessCodes)
	input := healthInput(want, g.health.Timeout)
	if want.Protocol.IsHTTP() {
		// AWS fills the codes in for a new group, but refuses an edit to HTTP without them.
		input.Matcher = &types.Matcher{HttpCode: new(cmp.Or(want.SuccessCodes, g.health.SuccessCodes, spec.DefaultSuccessCodes))}
	}
	if g.arn == "" {
		return nil
	}
	return plan.IfChanged(g.String(), compareHealth(g.health, want), func(ctx context.Context, w awsapi.Writers) error {
		input.TargetGroupArn, g.health = &g.arn, want
		_, err := w.ELBV2.ModifyTargetGroup(ctx, input)
		if awsapi.IsRefusedEdit(err) {
			return record.Lesson{Scope: record.Uneditable, Key: g.name, Err: err}
		}
		return err
	})
}

// fitTimeout stays below the interval, since AWS refuses an equal timeout for some checks.
func fitTimeout(timeout, interval int32) int32 { return min(timeout, interval-1) }

func compareHealth(have, want spec.HealthCheck) plan.Changes {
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

func healthPort(check spec.HealthCheck) string {
	if check.Port == 0 {
		return spec.TrafficPort
	}
	return strconv.Itoa(int(check.Port))
}

// healthInput sends a timeout only if one is wanted, or if the one in force would not fit the interval.
func healthInput(want spec.HealthCheck, timeoutInForce int32) *elbv2.ModifyTargetGroupInput {
	input := &elbv2.ModifyTargetGroupInput{
		HealthCheckProtocol: types.ProtocolEnum(want.Protocol), HealthCheckPort: new(healthPort(want)), HealthCheckIntervalSeconds: &want.Interval,
		HealthyThresholdCount: &want.Healthy, UnhealthyThresholdCount: &want.Unhealthy,
	}
	if want.Protocol.IsHTTP() {
		if input.HealthCheckPath = &want.Path; want.SuccessCodes != "" {
			input.Matcher = &types.Matcher{HttpCode: &want.SuccessCodes}
		}
	}
	if fitted := fitTimeout(timeoutInForce, want.Interval); want.Timeout != 0 || fitted != timeoutInForce {
		input.HealthCheckTimeoutSeconds = new(cmp.Or(want.Timeout, fitted))
	}
	return input
}

// retire returns the step that deletes the group. Once it has no listener only
// its name says whose it is, so a name that cannot say goes on record first.
func (g *targetGroup) retire(id spec.Identity, ledger *record.Ledger) plan.Step {
	if !g.isNamedFor(id) {
		ledger.Meanwhile.Add(record.TargetGroup, g.name)
	}
	return DeleteGroup(g.name, g.arn)
}

// DeleteGroup returns the step that deletes a target group.
func DeleteGroup(name, arn string) plan.Step {
	return plan.Step{Action: plan.Delete, Resource: "target group " + name, Cleanup: true, Run: func(ctx context.Context, w awsapi.Writers) error {
		_, err := w.ELBV2.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &arn})
		return awsapi.Ignore(awsapi.IsNotFound, err)
	}}
}
