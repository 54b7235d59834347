package targetgroupbinding

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

var (
	groupNameShape     = regexp.MustCompile(`^[A-Za-z0-9-]{1,32}$`)
	securityGroupShape = regexp.MustCompile(`^sg-[0-9a-f]+$`)
)

// CheckGroup returns why AWS is not even asked for the target group, or nil.
func (o *Object) CheckGroup(config cloudconfig.TargetGroupBindings) error {
	role := cloudconfig.NamespaceRole{Namespace: o.Namespace, ARN: o.Role().ARN}
	switch {
	case o.unreadable != nil:
		return fmt.Errorf("the binding cannot be read: %w", o.unreadable)
	case o.Group() == "":
		return errors.New("the binding needs spec.targetGroupARN or spec.targetGroupName")
	case strings.TrimSpace(o.Spec.TargetGroupARN) != "" && !spec.GroupARNShape.MatchString(o.Group()):
		return fmt.Errorf("spec.targetGroupARN: %.200q is no target group's ARN", o.Group())
	case strings.TrimSpace(o.Spec.TargetGroupARN) == "" && !groupNameShape.MatchString(o.Group()):
		return fmt.Errorf("spec.targetGroupName: %.200q is not at most 32 letters, digits and hyphens", o.Group())
	case role.ARN != "" && !slices.Contains(config.Roles, role):
		return fmt.Errorf("the cloud config has no [TargetGroupBindings] Role = %s=%.200s", role.Namespace, role.ARN)
	}
	return nil
}

// CheckTargets returns what else is wrong with the binding by itself, or nil.
func (o *Object) CheckTargets(config cloudconfig.LoadBalancer) error {
	ref := o.Spec.ServiceRef
	if ref.Name == "" || ref.Port == (intstr.IntOrString{}) {
		return errors.New("the binding needs spec.serviceRef.name and spec.serviceRef.port")
	}
	if _, err := o.selector(); err != nil {
		return fmt.Errorf("spec.nodeSelector: %w", err)
	}
	if o.Spec.NodeSelector != nil && o.Spec.TargetType == traffic.IP {
		return errSelectsNoNodes
	}
	return o.Spec.Networking.check(config.RulesPerSecurityGroup)
}

var errSelectsNoNodes = errors.New("spec.nodeSelector is only for instance targets")

// selector returns nil without one.
func (o *Object) selector() (labels.Selector, error) {
	if o.Spec.NodeSelector == nil {
		return nil, nil
	}
	return metav1.LabelSelectorAsSelector(o.Spec.NodeSelector)
}

func (n Networking) check(limit int) error {
	rules := 0
	for _, rule := range n.Ingress {
		if rules += len(rule.From) * max(1, len(rule.Ports)); rules > limit {
			return fmt.Errorf("spec.networking asks for more than the limit of %d rules per security group", limit)
		}
		for _, peer := range rule.From {
			if _, err := peer.source(); err != nil {
				return fmt.Errorf("spec.networking: %w", err)
			}
		}
		for _, port := range rule.Ports {
			if port.Protocol != "" && port.Protocol != traffic.TCP && port.Protocol != traffic.UDP {
				return fmt.Errorf("spec.networking: the protocol %.20q is neither TCP nor UDP", port.Protocol)
			}
		}
	}
	return nil
}

// source returns the peer as EC2 stores it.
func (p Peer) source() (string, error) {
	cidr, group := strings.TrimSpace(p.IPBlock.CIDR), strings.TrimSpace(p.SecurityGroup.GroupID)
	prefix, notCIDR := netip.ParsePrefix(cidr)
	switch {
	case (cidr == "") == (group == ""):
		return "", errors.New("each item of from needs either ipBlock or securityGroup")
	case cidr != "" && notCIDR != nil:
		return "", fmt.Errorf("%.100q is no CIDR", cidr)
	case cidr != "":
		return prefix.Masked().String(), nil
	case !securityGroupShape.MatchString(group):
		return "", fmt.Errorf("%.100q is no security group's ID", group)
	}
	return group, nil
}

// checkFits returns why the group is not one that the binding can fill, or nil.
func (in Input) checkFits() error {
	asked, group := in.Object.Spec, in.Group
	family, vpc := "ipv4", cmp.Or(asked.VPCID, in.Cluster.VPCID)
	if group.IPv6 {
		family = "ipv6"
	}
	if in.Object.Role().ARN != "" {
		vpc = cmp.Or(asked.VPCID, group.VPCID)
	}
	for _, field := range []struct{ name, asked, has string }{
		{"target type", string(asked.TargetType), string(group.TargetType)},
		{"protocol", string(asked.TargetGroupProtocol), string(group.Protocol)},
		{"IP address type", asked.IPAddressType, family},
		{"VPC", vpc, group.VPCID},
	} {
		if field.asked != "" && field.asked != field.has {
			return fmt.Errorf("%s has the %s %s, not %.100s", group, field.name, field.has, field.asked)
		}
	}
	switch {
	case group.TargetType != traffic.Instance && group.TargetType != traffic.IP:
		return fmt.Errorf("%s has the target type %s; only instance and ip can be bound", group, group.TargetType)
	case strings.Contains(string(group.Protocol), "QUIC"):
		return fmt.Errorf("%s is for QUIC, which this controller does not support", group)
	case group.TargetType == traffic.Instance && group.VPCID != in.Cluster.VPCID:
		return fmt.Errorf("%s is in %s, and so cannot have instances of %s", group, group.VPCID, in.Cluster.VPCID)
	}
	return nil
}

// checkFree gives a group to its oldest binding, unless both bindings share it.
func (in Input) checkFree() error {
	object := in.Object
	for _, other := range in.Others {
		isOlder := cmp.Or(other.CreationTimestamp.Compare(object.CreationTimestamp.Time),
			cmp.Compare(other.UID, object.UID)) < 0
		isSameGroup := other.Group() == in.Group.ARN || (other.Names(in.Group) && other.Role().ARN == object.Role().ARN)
		bothShare := other.Spec.MultiClusterTargetGroup && object.Spec.MultiClusterTargetGroup
		if isOlder && isSameGroup && !bothShare && !other.IsForAService() && in.checkProof(other) == nil {
			return fmt.Errorf("the binding %s has %s already; set multiClusterTargetGroup on both to share it",
				other.Key(), in.Group)
		}
	}
	return nil
}

func (in Input) checkProof(object *Object) error {
	return ownership.CheckBindable(in.Cluster, in.Config.Bindings, object.Namespace, in.Group.Name, in.Group.Tags)
}
