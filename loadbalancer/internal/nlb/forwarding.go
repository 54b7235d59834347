package nlb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// Forwarding is where a listener sends its connections.
type Forwarding struct {
	Groups []WeightedGroup
	Sticky bool
}

// WeightedGroup is one of a listener's target groups. One that is not ours has only its name and ARN.
type WeightedGroup struct {
	targets.TargetGroup
	Weight int32
	IsOurs bool
}

// OnListener is a call that leaves a listener as Forwarding says.
type OnListener[Input any] struct {
	Port       int32
	Forwarding Forwarding
	// IsWeighted says that the Service splits the port's connections.
	IsWeighted bool
	Input      Input
}

func describeForwarding(actions []elbv2types.Action, ours targets.TargetGroups) (f Forwarding) {
	for _, action := range actions {
		config := ptr.Deref(action.ForwardConfig, elbv2types.ForwardActionConfig{})
		if len(config.TargetGroups) == 0 && action.TargetGroupArn != nil {
			config.TargetGroups = []elbv2types.TargetGroupTuple{{TargetGroupArn: action.TargetGroupArn}}
		}
		f.Sticky = config.TargetGroupStickinessConfig != nil && aws.ToBool(config.TargetGroupStickinessConfig.Enabled)
		for _, tuple := range config.TargetGroups {
			arn := aws.ToString(tuple.TargetGroupArn)
			named := WeightedGroup{TargetGroup: targets.TargetGroup{Name: GroupName(arn), ARN: arn},
				Weight: ptr.Deref(tuple.Weight, 1)}
			if at := slices.IndexFunc(ours, func(group targets.TargetGroup) bool { return group.ARN == arn }); at >= 0 {
				named.TargetGroup, named.IsOurs = ours[at], true
			}
			f.Groups = append(f.Groups, named)
		}
	}
	return f
}

// forwardTo gives standby no traffic. It has no name unless it is to be checked.
func forwardTo(group, standby targets.TargetGroup) Forwarding {
	f := Forwarding{Groups: []WeightedGroup{{group, 1, true}}}
	if standby.Name != "" {
		f.Groups = append(f.Groups, WeightedGroup{standby, 0, true})
	}
	return f
}

func (f Forwarding) weightOf(group targets.TargetGroup) (weight int32, isNamed bool) {
	for _, named := range f.Groups {
		if named.Name == group.Name {
			return named.Weight, true
		}
	}
	return 0, false
}

// shareOf returns the fraction of the connections that a group gets.
func (f Forwarding) shareOf(group targets.TargetGroup) float64 {
	var sum int32
	for _, named := range f.Groups {
		sum += named.Weight
	}
	weight, _ := f.weightOf(group)
	return float64(weight) / float64(max(sum, 1))
}

// Ours returns the groups that are the load balancer's.
func (f Forwarding) Ours() (ours targets.TargetGroups) {
	for _, named := range f.Groups {
		if named.IsOurs {
			ours = append(ours, named.TargetGroup)
		}
	}
	return ours
}

// Serving returns the names of those of them that get connections.
func (f Forwarding) Serving() []string {
	return slices.DeleteFunc(f.Ours(), func(group targets.TargetGroup) bool { return f.shareOf(group) == 0 }).Names()
}

// describeWeights is in order, as AWS's answer is not.
func (f Forwarding) describeWeights() string {
	var weights []string
	for _, named := range f.Groups {
		weights = append(weights, fmt.Sprintf("%s=%d", named.Name, named.Weight))
	}
	slices.Sort(weights)
	return strings.Join(weights, " ")
}

func (f Forwarding) action() elbv2types.Action {
	action := elbv2types.Action{Type: elbv2types.ActionTypeEnumForward}
	if len(f.Groups) == 1 && !f.Sticky {
		action.TargetGroupArn = arnOrName(f.Groups[0].TargetGroup)
		return action
	}
	action.ForwardConfig = &elbv2types.ForwardActionConfig{}
	if f.Sticky {
		action.ForwardConfig.TargetGroupStickinessConfig = &elbv2types.TargetGroupStickinessConfig{Enabled: new(true)}
	}
	for _, named := range f.Groups {
		action.ForwardConfig.TargetGroups = append(action.ForwardConfig.TargetGroups,
			elbv2types.TargetGroupTuple{TargetGroupArn: arnOrName(named.TargetGroup), Weight: &named.Weight})
	}
	return action
}
