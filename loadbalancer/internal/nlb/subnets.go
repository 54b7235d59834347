package nlb

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func (b *Balancer) diffSubnets(goal *balancer.Goal) plan.Plan {
	b.checkAddresses(goal)
	var steps plan.Plan
	for _, stage := range goal.Moves {
		step := balancer.MoveStep(b.String(), stage)
		step.Optional = true
		step.Run = func(ctx context.Context, w awsapi.Writers) error {
			input := &elbv2.SetSubnetsInput{LoadBalancerArn: b.ARN(), SubnetMappings: b.mappings(goal, stage.Result.IDs())}
			// Left out, it would mean "off".
			if b.description.EnablePrefixForIpv6SourceNat == natOn {
				input.EnablePrefixForIpv6SourceNat = natOn
			}
			_, err := w.ELBV2.SetSubnets(ctx, input)
			if err == nil {
				b.facts.SubnetIDs = stage.Result.IDs()
			}
			return err
		}
		steps = append(steps, step)
	}
	return steps
}

// mappings keeps the addresses that subnets have, and gives new subnets theirs by position.
func (b *Balancer) mappings(goal *balancer.Goal, subnetIDs []string) []types.SubnetMapping {
	var mappings []types.SubnetMapping
	for _, id := range subnetIDs {
		mapping := types.SubnetMapping{SubnetId: &id}
		if i := slices.IndexFunc(b.description.AvailabilityZones, func(zone types.AvailabilityZone) bool { return aws.ToString(zone.SubnetId) == id }); i >= 0 {
			for _, address := range b.description.AvailabilityZones[i].LoadBalancerAddresses {
				mapping.AllocationId = cmp.Or(mapping.AllocationId, address.AllocationId)
				if b.facts.Internal {
					mapping.PrivateIPv4Address = cmp.Or(mapping.PrivateIPv4Address, address.PrivateIPv4Address)
				}
				if b.addressType() == spec.DualStack {
					mapping.IPv6Address = cmp.Or(mapping.IPv6Address, address.IPv6Address)
				}
			}
		} else {
			position := slices.Index(goal.Subnets.IDs(), id)
			mapping.AllocationId, mapping.PrivateIPv4Address = at(goal.ElasticIPs, position), at(goal.PrivateAddresses, position)
		}
		mappings = append(mappings, mapping)
	}
	return mappings
}

func at(list []string, position int) *string {
	if position < 0 || position >= len(list) {
		return nil
	}
	return &list[position]
}

// checkAddresses warns when the subnets that stay lack the addresses that the Service lists.
// Order is not compared, as the incumbent paired them in EC2's.
func (b *Balancer) checkAddresses(goal *balancer.Goal) {
	var elastic, private []string
	for _, mapping := range b.mappings(goal, goal.Subnets.IDs()) {
		if mapping.AllocationId != nil {
			elastic = append(elastic, *mapping.AllocationId)
		}
		if mapping.PrivateIPv4Address != nil && len(goal.PrivateAddresses) > 0 {
			private = append(private, *mapping.PrivateIPv4Address)
		}
	}
	var changes plan.Changes
	plan.CompareSets(&changes, "eip-allocations", elastic, goal.ElasticIPs)
	plan.CompareSets(&changes, "private-ipv4-addresses", private, goal.PrivateAddresses)
	for _, change := range changes {
		goal.Warn(spec.EditRefused, "annotation %s is not applied: AWS cannot change a zone's address, and the load balancer has %q; "+
			"undo the edit, or create a new Service and move clients to it", change.Field, change.Old)
	}
}
