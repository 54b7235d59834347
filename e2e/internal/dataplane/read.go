package dataplane

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// errChanged says that a resource went between two calls, so that the next round must read again.
var errChanged = errors.New("a resource was deleted during the read")

// reader reads again only what has been written to, as the emulator is slow.
type reader struct {
	*lab.Lab
	network      network
	classic, nlb resources
	members      map[string][]member
	mu           sync.Mutex
	// current holds the APIs, and the ARNs of the target groups, whose last read still holds.
	current map[string]bool
}

// resources is what one of ELB's two APIs has.
type resources struct {
	loadBalancers []*loadBalancer
	groups        []*targetGroup
}

func newReader(l *lab.Lab) *reader {
	return &reader{Lab: l, members: map[string][]member{}, current: map[string]bool{}}
}

func (r *reader) forget(call gateway.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if call.Is(gateway.ELBv2, "RegisterTargets", "DeregisterTargets") {
		delete(r.current, call.Params.Get("TargetGroupArn"))
	} else if !strings.HasSuffix(call.Action, "Tags") {
		delete(r.current, string(call.API))
	}
}

// refresh counts a key as current before it reads, so that a write during the read is not lost.
func (r *reader) refresh(key string, read func() error) error {
	r.mu.Lock()
	isCurrent := r.current[key]
	r.current[key] = true
	r.mu.Unlock()
	if isCurrent {
		return nil
	}
	err := read()
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.current, key)
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && strings.HasSuffix(refusal.ErrorCode(), "NotFound") {
		return errChanged
	}
	return err
}

func (r *reader) read(ctx context.Context) (state, error) {
	r.network.subnets = slices.Concat(r.PublicSubnets, r.PrivateSubnets)
	err := errors.Join(
		r.refresh(string(gateway.ELB), func() error { return r.readClassics(ctx) }),
		r.refresh(string(gateway.ELBv2), func() error { return r.readNLBs(ctx) }))
	for _, group := range r.nlb.groups {
		err = errors.Join(err, r.refresh(group.id, func() error { return r.readTargets(ctx, group.id) }))
	}
	// This comes last, so that it has the security groups and instances that the others name.
	err = errors.Join(err, r.refresh(string(gateway.EC2), func() error { return r.readNetwork(ctx) }))
	return state{
		network: r.network, members: r.members,
		loadBalancers: slices.Concat(r.classic.loadBalancers, r.nlb.loadBalancers),
		groups:        slices.Concat(r.classic.groups, r.nlb.groups),
	}, err
}

func (r *reader) readNetwork(ctx context.Context) error {
	interfaces, err := r.EC2.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{})
	if err != nil {
		return err
	}
	groups, err := r.EC2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{})
	if err != nil {
		return err
	}
	r.network.interfaces, r.network.securityGroups = interfaces.NetworkInterfaces, groups.SecurityGroups
	return nil
}

func (r *reader) subnets(ids ...string) []lab.Subnet {
	return slices.DeleteFunc(slices.Clone(r.network.subnets), func(subnet lab.Subnet) bool {
		return !slices.Contains(ids, subnet.ID)
	})
}
