package gateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/beevik/etree"
)

func deregistration(group string, ids ...string) Call {
	call := newCall(ELBv2, "DeregisterTargets", "TargetGroupArn", group)
	for i, id := range ids {
		call.Params.Set(fmt.Sprintf("Targets.member.%d.Id", i+1), id)
	}
	return call
}

// addressZones refuses a whole batch in which an address of the VPC has the zone "all"; moto ignores the zone.
func addressZones(ctx context.Context, call Call, next Handler) Response {
	for _, target := range call.Members("Targets.member") {
		if !call.Is(ELBv2, "RegisterTargets") || target.Get("AvailabilityZone") != "all" {
			continue
		}
		group := newCall(ELBv2, "DescribeTargetGroups", "TargetGroupArns.member.1", call.Params.Get("TargetGroupArn"))
		subnets := newCall(EC2, "DescribeSubnets",
			"Filter.1.Name", "vpc-id", "Filter.1.Value.1", next(ctx, group).text("//VpcId"))
		address, _ := netip.ParseAddr(target.Get("Id")) // What is no address is in no subnet.
		for _, cidr := range next(ctx, subnets).texts("//subnetSet/item/cidrBlock") {
			if netip.MustParsePrefix(cidr).Contains(address) {
				return refuse(call, "ValidationError", "The Availability Zone 'all' is for addresses outside the VPC")
			}
		}
	}
	return next(ctx, call)
}

// atomicRegistration leaves nothing of a refused batch; moto keeps the targets before the bad one.
func atomicRegistration(ctx context.Context, call Call, next Handler) Response {
	if !call.Is(ELBv2, "RegisterTargets") || len(call.Members("Targets.member")) < 2 {
		return next(ctx, call)
	}
	group := call.Params.Get("TargetGroupArn")
	before := next(ctx, newCall(ELBv2, "DescribeTargetHealth", "TargetGroupArn", group)).texts("//Target/Id")
	response := next(ctx, call)
	if response.ErrorCode() == "InvalidTarget" {
		for _, target := range call.Members("Targets.member") {
			if !slices.Contains(before, target.Get("Id")) {
				next(ctx, deregistration(group, target.Get("Id")))
			}
		}
	}
	return response
}

// absentTargetsDeregister lets the deregistration of a target that is not registered succeed.
func absentTargetsDeregister(ctx context.Context, call Call, next Handler) Response {
	response := next(ctx, call)
	if !call.Is(ELBv2, "DeregisterTargets") || response.ErrorCode() != "InvalidTarget" {
		return response
	}
	for _, target := range call.Members("Targets.member") {
		next(ctx, deregistration(call.Params.Get("TargetGroupArn"), target.Get("Id")))
	}
	return Empty(call)
}

// targetPorts holds the ports on which each instance is registered in one target group.
type targetPorts struct {
	defaultPort string
	byID        map[string]map[string]bool
}

func (p targetPorts) register(call Call) {
	for _, target := range call.Members("Targets.member") {
		id := target.Get("Id")
		if p.byID[id] == nil {
			p.byID[id] = map[string]bool{}
		}
		p.byID[id][cmp.Or(target.Get("Port"), p.defaultPort)] = true
	}
}

// deregister returns the instances that are left on no port.
func (p targetPorts) deregister(call Call) []string {
	var gone []string
	for _, target := range call.Members("Targets.member") {
		id := target.Get("Id")
		delete(p.byID[id], cmp.Or(target.Get("Port"), p.defaultPort))
		if len(p.byID[id]) == 0 {
			gone = append(gone, id)
		}
	}
	return gone
}

func (p targetPorts) listEach(description *etree.Element) {
	ports := slices.Sorted(maps.Keys(p.byID[textOf(description, "Target/Id")]))
	for i, port := range ports {
		entry := description
		if i > 0 {
			entry = description.Copy()
			description.Parent().AddChild(entry)
		}
		setText(entry, "Target/Port", port)
	}
}

// targetsOnSeveralPorts makes a target the pair of instance and port; moto goes by instance alone.
func targetsOnSeveralPorts() Interceptor {
	groups := map[string]targetPorts{}
	return func(ctx context.Context, call Call, next Handler) Response {
		arn := call.Params.Get("TargetGroupArn")
		ports, known := groups[arn]
		if known && call.Is(ELBv2, "DeregisterTargets") {
			return next(ctx, deregistration(arn, ports.deregister(call)...))
		}
		response := next(ctx, call)
		switch {
		case !response.OK():
		case call.Is(ELBv2, "CreateTargetGroup"):
			groups[createdID(call, response)] = targetPorts{call.Params.Get("Port"), map[string]map[string]bool{}}
		case known && call.Is(ELBv2, "RegisterTargets"):
			ports.register(call)
		case known && call.Is(ELBv2, "DescribeTargetHealth"):
			return response.edit("//TargetHealthDescriptions/member", ports.listEach)
		}
		return response
	}
}
