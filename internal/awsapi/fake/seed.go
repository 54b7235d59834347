package fake

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// The helpers in this file stand for a person at the console. They are not
// logged or validated, they fill in what is left empty, and they panic on a
// resource that does not exist.

// AddVPC adds a VPC and returns its id.
func (a *Account) AddVPC(vpc VPC) string {
	a.change(func(s *state) {
		vpc.ID, vpc.CIDR = s.idOr(vpc.ID, "vpc"), cmp.Or(vpc.CIDR, "10.0.0.0/16")
		s.VPCs[vpc.ID] = vpc
	})
	return vpc.ID
}

// AddZone adds a zone, by default an Availability Zone.
func (a *Account) AddZone(zone Zone) {
	a.change(func(s *state) {
		zone.ID = cmp.Or(zone.ID, fmt.Sprintf("use1-az%d", len(s.Zones)+1))
		zone.Type = cmp.Or(zone.Type, AvailabilityZone)
		s.Zones[zone.Name] = zone
	})
}

// AddSubnet adds a subnet to an existing VPC and zone, and returns its id.
func (a *Account) AddSubnet(subnet Subnet) string {
	a.change(func(s *state) {
		mustGet(s.VPCs, subnet.VPCID)
		mustGet(s.Zones, subnet.Zone)
		subnet.ID = s.idOr(subnet.ID, "subnet")
		subnet.CIDR = cmp.Or(subnet.CIDR, fmt.Sprintf("10.0.%d.0/20", len(s.Subnets)%16*16))
		subnet.FreeAddresses = cmp.Or(subnet.FreeAddresses, 4091)
		s.Subnets[subnet.ID] = clone(subnet)
	})
	return subnet.ID
}

// AddRouteTable adds a route table and returns its id.
func (a *Account) AddRouteTable(table RouteTable) string {
	a.change(func(s *state) {
		table.ID = s.idOr(table.ID, "rtb")
		s.RouteTables[table.ID] = clone(table)
	})
	return table.ID
}

// AddSecurityGroup adds a security group and returns its id.
func (a *Account) AddSecurityGroup(group SecurityGroup) string {
	a.change(func(s *state) {
		group.ID = s.idOr(group.ID, "sg")
		group.Name = cmp.Or(group.Name, "group-"+group.ID)
		s.SecurityGroups[group.ID] = clone(group)
	})
	return group.ID
}

// AddInterface adds a network interface of no instance and returns its id.
func (a *Account) AddInterface(eni Interface) string {
	a.change(func(s *state) {
		eni.ID, eni.VPCID = s.idOr(eni.ID, "eni"), cmp.Or(eni.VPCID, s.Subnets[eni.SubnetID].VPCID)
		s.Interfaces[eni.ID] = clone(eni)
	})
	return eni.ID
}

// Launch adds an instance, by default running, to an existing subnet and returns it.
func (a *Account) Launch(in Instance) Instance {
	a.change(func(s *state) {
		subnet, serial := mustGet(s.Subnets, in.SubnetID), s.serial()
		in.ID = cmp.Or(in.ID, fmt.Sprintf("i-%017x", serial))
		in.VPCID, in.Zone = subnet.VPCID, subnet.Zone
		in.Type, in.State = cmp.Or(in.Type, "m5.large"), cmp.Or(in.State, ec2types.InstanceStateNameRunning)
		in.PrivateIP = cmp.Or(in.PrivateIP, address(subnet.CIDR, serial))
		in.PrivateDNSName = cmp.Or(in.PrivateDNSName, "ip-"+strings.ReplaceAll(in.PrivateIP, ".", "-")+".ec2.internal")
		if in.PrimaryIPv6 && in.IPv6 == "" {
			in.IPv6 = address(subnet.IPv6CIDR, serial)
		}
		in.LaunchTime = cmp.Or(in.LaunchTime, s.now).UTC()
		s.Instances[in.ID] = clone(in)
	})
	return in
}

func address(cidr string, offset int) string {
	bytes := netip.MustParsePrefix(cidr).Addr().AsSlice()
	for i := len(bytes) - 1; offset > 0; i-- {
		offset += int(bytes[i])
		bytes[i], offset = byte(offset&0xff), offset>>8
	}
	addr, _ := netip.AddrFromSlice(bytes)
	return addr.String()
}

func mustGet[T any](table map[string]T, key string) T {
	resource, ok := table[key]
	if !ok {
		panic(fmt.Sprintf("fake: no %T %q", resource, key))
	}
	return resource
}

func handEdit[T any](table map[string]T, key string, change func(*T)) {
	resource := clone(mustGet(table, key))
	change(&resource)
	table[key] = clone(resource)
}

// Edit changes or deletes anything, at the cost of copying everything. Like
// those of the other edits, the function must not use the account.
func (a *Account) Edit(change func(*Snapshot)) {
	a.change(func(s *state) {
		resources := clone(*s.Snapshot)
		change(&resources)
		*s.Snapshot = clone(resources)
	})
}

// EditInstance changes an instance.
func (a *Account) EditInstance(id string, change func(*Instance)) {
	a.change(func(s *state) { handEdit(s.Instances, id, change) })
}

// EditSubnet changes a subnet.
func (a *Account) EditSubnet(id string, change func(*Subnet)) {
	a.change(func(s *state) { handEdit(s.Subnets, id, change) })
}

// EditRouteTable changes a route table.
func (a *Account) EditRouteTable(id string, change func(*RouteTable)) {
	a.change(func(s *state) { handEdit(s.RouteTables, id, change) })
}

// EditSecurityGroup changes a security group.
func (a *Account) EditSecurityGroup(id string, change func(*SecurityGroup)) {
	a.change(func(s *state) { handEdit(s.SecurityGroups, id, change) })
}

// EditClassic changes a Classic load balancer.
func (a *Account) EditClassic(name string, change func(*Classic)) {
	a.change(func(s *state) { handEdit(s.Classics, name, change) })
}

// EditNLB changes an NLB.
func (a *Account) EditNLB(name string, change func(*NLB)) {
	a.change(func(s *state) { handEdit(s.NLBs, name, change) })
}

// SetInstanceState stops, starts or terminates an instance.
func (a *Account) SetInstanceState(id string, to ec2types.InstanceStateName) {
	a.EditInstance(id, func(in *Instance) { in.State = to })
}

// RefuseInstance makes ELB refuse to register an instance that EC2 shows as fit.
func (a *Account) RefuseInstance(id string, refused bool) {
	a.EditInstance(id, func(in *Instance) { in.RefusedByELB = refused })
}

// RemoveInstance makes EC2 forget an instance, as it does some time after termination.
func (a *Account) RemoveInstance(id string) { a.change(func(s *state) { delete(s.Instances, id) }) }

// SetTargetHealth sets an instance's health wherever it is now registered.
// Classic load balancers show every state but healthy as OutOfService.
func (a *Account) SetTargetHealth(id string, health v2types.TargetHealthStateEnum) {
	set := func(targets Targets) Targets {
		return mapped(targets, func(target Target) Target {
			if target.ID == id {
				target.Health, target.InitialUntil = health, time.Time{}
			}
			return target
		})
	}
	a.change(func(s *state) { s.mapTargets(set) })
}

func (r *Snapshot) mapTargets(replace func(Targets) Targets) {
	for name, lb := range r.Classics {
		lb.Targets = replace(lb.Targets)
		r.Classics[name] = lb
	}
	for name, group := range r.TargetGroups {
		group.Targets = replace(group.Targets)
		r.TargetGroups[name] = group
	}
}
