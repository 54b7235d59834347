package iam

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// Policy is an IAM policy document.
type Policy struct {
	Version   string
	Statement []Statement
}

// Statement allows actions.
type Statement struct {
	Sid       string
	Effect    string
	Action    []string
	Resource  string
	Condition Condition `json:",omitzero"`
}

// Condition holds values by context key, for each operator.
type Condition struct {
	StringEquals map[string]string `json:",omitempty"`
	ArnLike      map[string]string `json:",omitempty"`
	Null         map[string]string `json:",omitempty"`
}

// Scope is what a policy can be narrowed to. Any field may be empty.
type Scope struct {
	ClusterID, VPCID, RouteTableID string
	// Untagged leaves out the conditions on tags.
	Untagged bool
	// Classes also allows for what the AWS Load Balancer Controller has made.
	Classes  bool
	Bindings cloudconfig.TargetGroupBindings
}

const (
	policyVersion = "2012-10-17"
	resourceTag   = "aws:ResourceTag/"
	createELB     = elbPrefix + "CreateLoadBalancer"
)

// checkedByELB gives the EC2 reads that ELB's user guide, under "API permissions", requires of the caller
// of an ELB action. The controller does not make them. Those that it makes anyway are left out.
var checkedByELB = map[string][]string{
	createELB: {
		"DescribeAccountAttributes", "DescribeAddresses", "DescribeInternetGateways", "DescribeVpcs",
	},
	elbPrefix + "CreateTargetGroup": {"DescribeInternetGateways", "DescribeVpcs"},
	elbPrefix + "RegisterInstancesWithLoadBalancer": {
		"DescribeAccountAttributes", "DescribeClassicLinkInstances", "DescribeVpcClassicLink",
	},
}

// NewPolicy returns the policy that allows the features' actions and no others.
func NewPolicy(features []Feature, scope Scope) Policy {
	var reads, writes []string
	for _, action := range Actions() {
		switch {
		case !slices.ContainsFunc(features, func(f Feature) bool { return slices.Contains(f.Actions, action.Name) }):
		case action.Write:
			writes = append(writes, action.Name)
		default:
			reads = append(reads, action.Name)
		}
	}
	var limited []Statement
	free := slices.Clone(writes)
	for _, limit := range scope.limits() {
		limit.Action = slices.DeleteFunc(slices.Clone(limit.Action), func(action string) bool {
			return !slices.Contains(writes, action)
		})
		free = slices.DeleteFunc(free, func(action string) bool { return slices.Contains(limit.Action, action) })
		limited = append(limited, limit)
	}
	all := slices.Concat([]Statement{allow("Read", reads...), allow("Write", free...)}, limited, scope.forBindings(),
		forELB(reads, writes))
	return Policy{policyVersion, slices.DeleteFunc(all, func(s Statement) bool { return len(s.Action) == 0 })}
}

// ReadOnlyPolicy allows every read that the controller or a command makes.
func ReadOnlyPolicy() Policy {
	read := allow("Read")
	for _, action := range Actions() {
		if !action.Write {
			read.Action = append(read.Action, action.Name)
		}
	}
	return Policy{policyVersion, []Statement{read}}
}

// AssumeRolePolicy is all that the controller's own credentials need when it works as another role.
func AssumeRolePolicy(roleARN string) Policy {
	return Policy{policyVersion, []Statement{allow("AssumeRole", "sts:AssumeRole").on(roleARN)}}
}

// forBindings allows for target groups that the cluster has not made. A trusted namespace's need have no tag.
func (s Scope) forBindings() (statements []Statement) {
	if !s.Bindings.Enabled {
		return nil
	}
	deregister := allow("RemoveFromBoundTargetGroups", elbPrefix+"DeregisterTargets")
	if len(s.Bindings.TrustedNamespaces) == 0 {
		deregister = deregister.when(present(resourceTag + awsapi.BindableTag))
	}
	roles := sets.New[string]()
	for _, role := range s.Bindings.Roles {
		roles.Insert(role.ARN)
	}
	for i, arn := range sets.List(roles) {
		statements = append(statements, allow(fmt.Sprint("AssumeBindingRole", i+1), "sts:AssumeRole").on(arn))
	}
	return append(statements, deregister)
}

func forELB(reads, writes []string) []Statement {
	if !slices.Contains(writes, createELB) {
		return nil
	}
	var checked []string
	for _, write := range writes {
		for _, operation := range checkedByELB[write] {
			if !slices.Contains(reads, ec2Prefix+operation) {
				checked = append(checked, ec2Prefix+operation)
			}
		}
	}
	slices.Sort(checked)
	return []Statement{
		allow("ReadsThatELBRequires", slices.Compact(checked)...),
		allow("FirstLoadBalancerOfAccount", "iam:CreateServiceLinkedRole").
			when(equals("iam:AWSServiceName", "elasticloadbalancing.amazonaws.com")),
	}
}

// limits returns the narrowed statements. No tag can narrow the removal of a listener, which old releases
// left untagged, or of a rule or an instance's tag: node groups and instances need not be tagged.
func (s Scope) limits() []Statement {
	balancers := allow("RemoveFromLoadBalancers", elbPrefix+"DeleteLoadBalancer",
		elbPrefix+"DeleteLoadBalancerListeners", elbPrefix+"DeleteTargetGroup",
		elbPrefix+"DeregisterInstancesFromLoadBalancer", elbPrefix+"DeregisterTargets",
		elbPrefix+"DetachLoadBalancerFromSubnets")
	groups := allow("DeleteSecurityGroups", ec2Prefix+"DeleteSecurityGroup")
	rules := allow("RemoveRules", ec2Prefix+"RevokeSecurityGroupIngress")
	table := allow("Routes", ec2Prefix+"CreateRoute", ec2Prefix+"DeleteRoute")

	var limits []Statement
	cluster := awsapi.Cluster{ID: s.ClusterID}
	switch {
	case s.Untagged:
	case s.ClusterID == "":
		limits = append(limits, balancers.when(present(resourceTag+awsapi.ServiceNameTag)))
		limits = append(limits, s.forLBCs(present(resourceTag+awsapi.LBCClusterTag), balancers)...)
	default:
		key := cluster.TagKey()
		limits = slices.Concat(s.orLegacy(balancers.when(present(resourceTag+key))),
			s.orLegacy(groups.when(equals(resourceTag+key, cluster.OwnerTags()[key]))))
		limits = append(limits, s.forLBCs(equals(resourceTag+awsapi.LBCClusterTag, s.ClusterID), balancers, groups)...)
		if s.RouteTableID == "" {
			limits = append(limits, s.orLegacy(table.when(present(resourceTag+key)))...)
		}
	}
	// The account is left open, since a shared VPC is another account's.
	if s.RouteTableID != "" {
		limits = append(limits, table.on("arn:*:ec2:*:*:route-table/"+s.RouteTableID))
	}
	if s.VPCID != "" {
		limits = append(limits, rules.when(Condition{
			ArnLike: map[string]string{"ec2:Vpc": "arn:*:ec2:*:*:vpc/" + s.VPCID},
		}))
	}
	return limits
}

// orLegacy adds a statement for the legacy tag, since the conditions of one statement must all hold.
func (s Scope) orLegacy(statement Statement) []Statement {
	legacy := statement.when(equals(resourceTag+awsapi.LegacyClusterTag, s.ClusterID))
	legacy.Sid += "ByLegacyTag"
	return []Statement{statement, legacy}
}

func (s Scope) forLBCs(tagged Condition, statements ...Statement) (added []Statement) {
	for _, statement := range statements {
		if statement.Sid += "ByLBCTag"; s.Classes {
			added = append(added, statement.when(tagged))
		}
	}
	return added
}

func allow(sid string, actions ...string) Statement {
	return Statement{Sid: sid, Effect: "Allow", Action: actions, Resource: "*"}
}

func (s Statement) on(resource string) Statement {
	s.Resource = resource
	return s
}

func (s Statement) when(condition Condition) Statement {
	s.Condition = condition
	return s
}

func equals(key, value string) Condition {
	return Condition{StringEquals: map[string]string{key: value}}
}

func present(key string) Condition { return Condition{Null: map[string]string{key: "false"}} }
