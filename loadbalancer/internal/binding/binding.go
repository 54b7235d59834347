// Package binding says which targets belong in some target groups, and plans the steps that put them there.
// It is pure, and knows nothing of annotations, classes or replacements.
package binding

import (
	"path"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Key is one load balancer's target groups for one backend.
type Key struct {
	// LoadBalancer is the default name.
	LoadBalancer string
	TargetType   traffic.TargetType
	// OtherService names the one that a weighted listener forwards to, or is empty.
	OtherService string
}

func (k Key) String() string { return path.Join(k.LoadBalancer, string(k.TargetType), k.OtherService) }

// Binding is all that the targets controller knows of a load balancer. It is shared: never modify one.
type Binding struct {
	Key
	// Object has published it, and gets the events.
	Object event.Object
	// Service has the endpoints.
	Service types.NamespacedName
	// Role is assumed for the target groups.
	Role awsapi.Role
	// Owned is set if others register in the groups too. It returns the targets that are this binding's to remove.
	Owned   func() sets.Set[targets.Target]
	Access  Access
	Backend targets.Backend
	// Groups are without their members. Planned are those that the Service's ports ask for.
	Groups, Planned targets.TargetGroups
	// Provisional says that they were read too soon to show the last leader's writes.
	Provisional bool
	Gates       targets.GatePolicy
	// BeforeRemoval is tried before any target is deregistered.
	BeforeRemoval plan.Plan

	SubnetIDs, SecurityGroupIDs []string
	Rules                       RulePolicy
	// SharesRules says that the load balancer has another binding, whose targets may be in any security group.
	SharesRules bool
	Owner       Owner

	// ZoneAdvice says how the load balancer gets a subnet in another zone.
	ZoneAdvice string
	// Warnings are said together with those about the targets.
	Warnings []event.Warning
}

// Access says what may be done to a binding's target groups.
type Access int

// The values of Access.
const (
	// Unread is for a load balancer that AWS has not described yet. Leaving nodes and new pods wait for that.
	Unread Access = iota
	// Absent is for one that does not exist.
	Absent
	// ReadOnly is for one that is left as it is. Its node rules are still kept from being revoked.
	ReadOnly
	// RemoveOnly is for one whose listeners must not reach a new target.
	RemoveOnly
	ReadWrite
)

// RulePolicy says what becomes of the rules on the targets' security groups.
type RulePolicy int

// The values of RulePolicy.
const (
	ManageRules RulePolicy = iota
	// RevokeRules is for a load balancer that needs none any more.
	RevokeRules
	IgnoreRules
)

// Owner answers what only the publisher of a binding can. Its methods are pure.
type Owner interface {
	// NodeRules returns those that the load balancer lives on with these targets.
	NodeRules(Evaluation) securitygroup.NodeRules
	// Prove returns why AWS does not show that the steps are the load balancer's to make, or nil.
	Prove(steps plan.Plan, rules securitygroup.NodeRules, groups securitygroup.Groups) error
}
