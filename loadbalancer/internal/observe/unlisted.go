package observe

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// AWS can list a new resource minutes late, so a deletion also takes those on record. The record proves nothing,
// and is believed only about what AWS does not list: all that it does list is judged as usual.

// withUnlisted returns the load balancer of one kind with its recorded parts that AWS does not list.
func withUnlisted(id ownership.LoadBalancer, found described, recent record.Record) balancer.LoadBalancer {
	lb := found.LoadBalancer
	if lb.Kind == spec.Classic {
		lb.Exists = lb.Exists || len(recent.NamesByID(record.NewClassic)) > 0
		return lb
	}
	for arn := range recent.NamesByID(record.NewNLB) {
		if !lb.Exists && id.HasARN(arn) {
			lb.Exists, lb.ARN = true, arn
		}
	}
	names := recent.NamesByID(record.NewTargetGroup)
	for _, listed := range found.listedGroups {
		delete(names, aws.ToString(listed.TargetGroupArn))
	}
	for _, arn := range slices.Sorted(maps.Keys(names)) {
		if name := names[arn]; id.MayHaveNamed(name) && strings.Contains(arn, ":targetgroup/"+name+"/") {
			lb.TargetGroups = append(lb.TargetGroups, targets.Group{Kind: spec.Network, Name: name, ARN: arn})
		}
	}
	return lb
}

// findUnlistedGroups returns the recorded security groups that EC2 lists in no VPC.
func (o *Observer) findUnlistedGroups(ctx context.Context, recent record.Record) ([]*securitygroup.Group, error) {
	names := recent.NamesByID(record.NewSecurityGroup)
	if len(names) == 0 {
		return nil, nil
	}
	ids := slices.Sorted(maps.Keys(names))
	listed, err := o.listGroupsByID(ctx, ids)
	var unlisted []*securitygroup.Group
	for _, id := range ids {
		if listed[id] == nil {
			unlisted = append(unlisted, &securitygroup.Group{ID: id, Name: names[id], Tags: o.cluster.OwnerTags()})
		}
	}
	return unlisted, err
}
