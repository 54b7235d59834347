package nlb

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

func (d *differ) diffSubnets() plan.Plan {
	return d.MoveSteps(func(change subnets.Change) plan.Operation {
		d.network.subnetIDs = change.Result.IDs()
		input := elbv2.SetSubnetsInput{LoadBalancerArn: d.arn, SubnetMappings: d.mappings(d.network.subnetIDs)}
		// Left out, it would mean "off".
		if d.network.sourceNAT {
			input.EnablePrefixForIpv6SourceNat = natOn
		}
		return plan.Send(input)
	})
}

// mappings keeps the addresses that subnets have, and gives new subnets theirs.
func (d *differ) mappings(subnetIDs []string) []elbv2types.SubnetMapping {
	zones := d.have.Description.AvailabilityZones
	var mappings []elbv2types.SubnetMapping
	for _, id := range subnetIDs {
		i := slices.IndexFunc(zones, func(zone elbv2types.AvailabilityZone) bool {
			return aws.ToString(zone.SubnetId) == id
		})
		if i >= 0 {
			mappings = append(mappings, d.keptMapping(zones[i]))
			continue
		}
		mappings = append(mappings, d.newMapping(id))
	}
	return mappings
}

func (d *differ) newMapping(subnetID string) elbv2types.SubnetMapping {
	mapping := elbv2types.SubnetMapping{SubnetId: &subnetID}
	position := slices.Index(d.Subnets.IDs(), subnetID)
	subnet := d.Subnets[position]
	if address, has := d.ElasticIPsByZone[subnet.Zone]; has {
		mapping.AllocationId = &address
	}
	// A private address can only be in one subnet. If none is in this one, AWS names the one at its position.
	isInside := func(address string) bool { return subnet.CIDR.Contains(netip.MustParseAddr(address)) }
	if inside := slices.IndexFunc(d.PrivateAddresses, isInside); inside >= 0 {
		position = inside
	}
	if position < len(d.PrivateAddresses) {
		mapping.PrivateIPv4Address = &d.PrivateAddresses[position]
	}
	if i := slices.IndexFunc(d.IPv6Addresses, subnet.IPv6CIDR.Contains); i >= 0 {
		mapping.IPv6Address = new(d.IPv6Addresses[i].String())
	}
	if i := slices.IndexFunc(d.SourceNATPrefixes, subnet.IPv6CIDR.Overlaps); i >= 0 {
		mapping.SourceNatIpv6Prefix = new(d.SourceNATPrefixes[i].String())
	}
	return mapping
}

func (d *differ) keptMapping(zone elbv2types.AvailabilityZone) elbv2types.SubnetMapping {
	mapping := elbv2types.SubnetMapping{SubnetId: zone.SubnetId}
	if len(d.SourceNATPrefixes) > 0 && len(zone.SourceNatIpv6Prefixes) > 0 {
		mapping.SourceNatIpv6Prefix = &zone.SourceNatIpv6Prefixes[0]
	}
	for _, address := range zone.LoadBalancerAddresses {
		mapping.AllocationId = cmp.Or(mapping.AllocationId, address.AllocationId)
		if d.Current.Internal {
			mapping.PrivateIPv4Address = cmp.Or(mapping.PrivateIPv4Address, address.PrivateIPv4Address)
		}
		if d.network.addressType == spec.DualStack {
			mapping.IPv6Address = cmp.Or(mapping.IPv6Address, address.IPv6Address)
		}
	}
	return mapping
}

// checkAddresses warns when the subnets that stay lack the addresses that the Service lists.
// Order is not compared, as the incumbent paired them in EC2's.
func (d *differ) checkAddresses() {
	var elastic, private, ipv6, sourceNAT []string
	for _, mapping := range d.mappings(d.Subnets.IDs()) {
		if mapping.AllocationId != nil {
			elastic = append(elastic, *mapping.AllocationId)
		}
		if mapping.PrivateIPv4Address != nil && len(d.PrivateAddresses) > 0 {
			private = append(private, *mapping.PrivateIPv4Address)
		}
		ipv6 = append(ipv6, aws.ToString(mapping.IPv6Address))
		sourceNAT = append(sourceNAT, aws.ToString(mapping.SourceNatIpv6Prefix))
	}
	var changes plan.Changes
	plan.CompareSets(&changes, "eip-allocations", elastic, d.ElasticIPs)
	plan.CompareSets(&changes, "private-ipv4-addresses", private, d.PrivateAddresses)
	changes = slices.Concat(changes,
		lacking("ipv6-addresses", ipv6, d.IPv6Addresses),
		lacking("source-nat-ipv6-prefixes", sourceNAT, d.SourceNATPrefixes))
	for _, change := range changes {
		d.Warn(event.EditRefused, "annotation %s is not applied: AWS cannot change a zone's address, and the load "+
			"balancer has %q; undo the edit, or create a new Service and move clients to it", change.Field, change.Old)
	}
}

// lacking returns a change if any wanted value is not there.
func lacking[T fmt.Stringer](field string, have []string, want []T) plan.Changes {
	if slices.ContainsFunc(want, func(value T) bool { return !slices.Contains(have, value.String()) }) {
		return plan.Removed(field, strings.Join(have, ","))
	}
	return nil
}
