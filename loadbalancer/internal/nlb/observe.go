// Package nlb observes and changes Network Load Balancers with instance target groups.
package nlb

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Balancer is one Service's NLB, and its target groups, which can outlive it.
type Balancer struct {
	id          spec.Identity
	facts       balancer.Facts
	description Description
	// serving are the target groups behind listeners; loose ones are behind none.
	serving, loose []*targetGroup

	listeners  map[int32]*listener
	attributes spec.Attributes
	// tags are by ARN, and absent where they were not read.
	tags map[string]awsapi.Tags
	// unreadable are the reads of wanted settings that IAM denied.
	unreadable []string
}

// Description is what DescribeLoadBalancers says of one load balancer.
type Description = types.LoadBalancer

// GroupDescription is what DescribeTargetGroups says of one target group.
type GroupDescription = types.TargetGroup

// List describes the named load balancer, or without a name every one in the region.
func List(ctx context.Context, reader awsapi.ELBV2Reader, name ...string) ([]Description, error) {
	found, err := awsapi.Collect(ctx,
		elbv2.NewDescribeLoadBalancersPaginator(reader, &elbv2.DescribeLoadBalancersInput{Names: name, PageSize: balancer.PageSize(len(name) == 0)}),
		func(page *elbv2.DescribeLoadBalancersOutput) []Description { return page.LoadBalancers })
	return found, awsapi.Ignore(awsapi.IsNotFound, err)
}

// ListGroups describes a load balancer's target groups, or with a nil ARN every one in the region.
func ListGroups(ctx context.Context, reader awsapi.ELBV2Reader, loadBalancerARN *string) ([]GroupDescription, error) {
	return awsapi.Collect(ctx,
		elbv2.NewDescribeTargetGroupsPaginator(reader, &elbv2.DescribeTargetGroupsInput{LoadBalancerArn: loadBalancerARN, PageSize: balancer.PageSize(loadBalancerARN == nil)}),
		func(page *elbv2.DescribeTargetGroupsOutput) []GroupDescription { return page.TargetGroups })
}

// Observe finds the Service's load balancer in a listing. Its target groups come with Adopt.
func Observe(id spec.Identity, listing []Description) (*Balancer, error) {
	b := Absent(id)
	i := slices.IndexFunc(listing, func(found Description) bool { return aws.ToString(found.LoadBalancerName) == id.Name })
	switch {
	case i < 0:
	case listing[i].Type != types.LoadBalancerTypeEnumNetwork:
		return nil, balancer.ForeignError{Name: id.Name, Why: "is of type " + string(listing[i].Type)}
	case aws.ToString(listing[i].VpcId) != id.Cluster.VPCID:
		return nil, balancer.ForeignError{Name: id.Name, Why: "is in " + aws.ToString(listing[i].VpcId)}
	default:
		b.describe(listing[i])
	}
	return b, nil
}

// Absent returns the state of a Service that has no NLB.
func Absent(id spec.Identity) *Balancer {
	return &Balancer{id: id, facts: balancer.Facts{Kind: spec.Network}, listeners: map[int32]*listener{}, tags: map[string]awsapi.Tags{}}
}

func (b *Balancer) describe(found Description) {
	b.description = found
	b.facts = balancer.Facts{
		Kind: spec.Network, Exists: true, Hostname: aws.ToString(found.DNSName),
		Internal: found.Scheme == types.LoadBalancerSchemeEnumInternal, GroupIDs: found.SecurityGroups,
	}
	if found.State != nil && found.State.Code == types.LoadBalancerStateEnumFailed {
		b.facts.Failure = cmp.Or(aws.ToString(found.State.Reason), "no reason given")
	}
	for _, zone := range found.AvailabilityZones {
		b.facts.SubnetIDs = append(b.facts.SubnetIDs, aws.ToString(zone.SubnetId))
	}
}

// ARN returns the load balancer's, which is nil while there is none.
func (b *Balancer) ARN() *string { return b.description.LoadBalancerArn }

// Adopt takes the Service's target groups from a listing. One with no load
// balancer is taken only if its name or the record proves whose it is.
func (b *Balancer) Adopt(listing []GroupDescription, old record.Record) {
	prefix := b.id.NamePrefix()
	for _, found := range listing {
		name := aws.ToString(found.TargetGroupName)
		if found.TargetType != types.TargetTypeEnumInstance || aws.ToString(found.VpcId) != b.id.Cluster.VPCID ||
			(!strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, oldNamePrefix)) {
			continue
		}
		switch group := describeGroup(found); {
		case b.facts.Exists && slices.Contains(found.LoadBalancerArns, *b.ARN()):
			group.uneditable = old.Has(record.Uneditable, name)
			b.serving = append(b.serving, group)
		case len(found.LoadBalancerArns) == 0 && (old.Has(record.TargetGroup, name) || group.isNamedFor(b.id)):
			b.loose = append(b.loose, group)
		case !b.facts.Exists && (old.Has(record.TargetGroup, name) || group.isNamedFor(b.id)) && slices.ContainsFunc(found.LoadBalancerArns, b.wasOurs):
			// A target group can still list a load balancer that has just been deleted.
			b.loose = append(b.loose, group)
		}
	}
	byPort := func(a, b *targetGroup) int { return cmp.Or(cmp.Compare(a.port, b.port), cmp.Compare(a.name, b.name)) }
	slices.SortFunc(b.serving, byPort)
	slices.SortFunc(b.loose, byPort)
}

func (b *Balancer) wasOurs(arn string) bool { return strings.Contains(arn, "/"+b.id.Name+"/") }

// Facts implements balancer.State.
func (b *Balancer) Facts() *balancer.Facts { return &b.facts }

// Registries implements balancer.State.
func (b *Balancer) Registries() []members.Registry {
	var registries []members.Registry
	for _, group := range slices.Concat(b.serving, b.loose) {
		registries = append(registries, group)
	}
	return registries
}

// Backends implements balancer.State.
func (b *Balancer) Backends() []spec.Listener {
	backends := make([]spec.Listener, len(b.serving))
	for i, group := range b.serving {
		backends[i] = spec.Listener{NodePort: group.port, Backend: group.protocol, Health: group.health, IPv6: group.ipv6}
	}
	return backends
}

// ReadMembers implements balancer.State. Health always comes with the targets.
func (b *Balancer) ReadMembers(ctx context.Context, reader balancer.Reader, _ bool) error {
	for _, group := range slices.Concat(b.serving, b.loose) {
		if err := group.readTargets(ctx, reader.ELBV2); err != nil {
			return err
		}
	}
	return nil
}

// Serves implements balancer.State.
func (b *Balancer) Serves(want spec.Listener) bool {
	have := b.listeners[want.Port]
	return have != nil && have.protocol == want.Protocol && have.group != nil && have.group.protocol == want.Backend
}
