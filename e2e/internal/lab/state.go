package lab

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"
)

// Resources lists, one to a sorted line, every load balancer, listener, target group, target, security
// group and ingress rule in the lab's VPC.
func (l *Lab) Resources() []string {
	l.t.Helper()
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, classic := range l.classics() {
		add("classic %s: targets %v", *classic.LoadBalancerName, l.classicTargets(classic))
		for _, description := range classic.ListenerDescriptions {
			listener := description.Listener
			add("classic %s: listener %s:%d to %d",
				*classic.LoadBalancerName, *listener.Protocol, listener.LoadBalancerPort, *listener.InstancePort)
		}
	}
	for _, nlb := range l.nlbs() {
		add("nlb %s", *nlb.LoadBalancerName)
		for _, listener := range l.listeners(nlb.LoadBalancerArn) {
			add("nlb %s: listener %s:%d to %s",
				*nlb.LoadBalancerName, listener.Protocol, *listener.Port, *listener.Group.TargetGroupName)
		}
	}
	for _, group := range l.targetGroups() {
		add("target group %s: targets %v", *group.TargetGroupName, l.groupTargets(group))
	}
	for _, group := range l.securityGroups() {
		add("security group %s", *group.GroupName)
		for _, rule := range rulesOf(group) {
			add("security group %s: %s", *group.GroupName, rule)
		}
	}
	slices.Sort(lines)
	return lines
}

// ResetBaseline makes what exists now the state that NothingLeft expects. Call it after making resources by hand.
func (l *Lab) ResetBaseline() { l.baseline = l.Resources() }

// NothingLeft fails the test unless the VPC is as it was before any Service. It does not wait: once a
// finalizer is gone, so must everything be.
func (l *Lab) NothingLeft() {
	l.t.Helper()
	if diff := cmp.Diff(l.baseline, l.Resources()); diff != "" {
		l.t.Fatalf("the VPC is not as it began (-lost +left):\n%s", diff)
	}
}

// Rules reads a security group's ingress rules, sorted, in the form "tcp 80 from 0.0.0.0/0 (description)".
func (l *Lab) Rules(groupID string) []string {
	l.t.Helper()
	return rulesOf(try(l.EC2.DescribeSecurityGroups(l.ctx, &ec2.DescribeSecurityGroupsInput{
		GroupIds: []string{groupID},
	})).or(l.t).SecurityGroups[0])
}

// WaitForRules waits until a security group has exactly the given rules, written as Rules does.
func (l *Lab) WaitForRules(groupID string, rules ...string) {
	l.t.Helper()
	l.WaitUntil("the rules of "+groupID, func() error {
		if diff := cmp.Diff(slices.Sorted(slices.Values(rules)), l.Rules(groupID)); diff != "" {
			return fmt.Errorf("-want +got:\n%s", diff)
		}
		return nil
	})
}

// WaitForQuiet waits until no AWS call has arrived for two seconds, and returns the number of calls so far.
func (l *Lab) WaitForQuiet() (count int) {
	l.t.Helper()
	since := time.Now()
	l.WaitUntil("AWS calls to stop", func() error {
		if now := len(l.Gateway.Calls()); now != count {
			count, since = now, time.Now()
		}
		if time.Since(since) < 2*time.Second {
			return errors.New("they keep coming")
		}
		return nil
	})
	return count
}

func (l *Lab) securityGroups() []ec2types.SecurityGroup {
	return try(l.EC2.DescribeSecurityGroups(l.ctx, &ec2.DescribeSecurityGroupsInput{
		Filters: l.inVPC(),
	})).or(l.t).SecurityGroups
}

func rulesOf(group ec2types.SecurityGroup) []string {
	var rules []string
	for _, permission := range group.IpPermissions {
		add := func(peer, description *string) {
			rule := trafficOf(permission) + " from " + *peer
			if aws.ToString(description) != "" {
				rule += " (" + *description + ")"
			}
			rules = append(rules, rule)
		}
		for _, peer := range permission.IpRanges {
			add(peer.CidrIp, peer.Description)
		}
		for _, peer := range permission.Ipv6Ranges {
			add(peer.CidrIpv6, peer.Description)
		}
		for _, peer := range permission.PrefixListIds {
			add(peer.PrefixListId, peer.Description)
		}
		for _, peer := range permission.UserIdGroupPairs {
			add(peer.GroupId, peer.Description)
		}
	}
	slices.Sort(rules)
	return rules
}

func trafficOf(permission ec2types.IpPermission) string {
	protocol, from, to := *permission.IpProtocol, aws.ToInt32(permission.FromPort), aws.ToInt32(permission.ToPort)
	switch {
	case protocol == "-1":
		return "all"
	case from == to:
		return fmt.Sprintf("%s %d", protocol, from)
	}
	return fmt.Sprintf("%s %d-%d", protocol, from, to)
}

// vanished reports whether the controller deleted a resource between two reads. Any other error fails the test.
func (l *Lab) vanished(err error) bool {
	l.t.Helper()
	if apiError, ok := errors.AsType[smithy.APIError](err); ok && strings.HasSuffix(apiError.ErrorCode(), "NotFound") {
		return true
	}
	must(l.t, err)
	return false
}
