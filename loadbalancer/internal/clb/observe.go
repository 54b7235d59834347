// Package clb observes and changes Classic load balancers.
package clb

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Balancer is one Service's Classic load balancer.
type Balancer struct {
	id        spec.Identity
	facts     balancer.Facts
	instances members.Set

	listeners                    map[int32]listener
	policies, stickinessPolicies []string
	backendPolicies              map[int32][]string
	health                       types.HealthCheck
	attributes                   *types.LoadBalancerAttributes
}

type listener struct {
	protocol, backend spec.Protocol
	nodePort          int32
	certificate       string
	policies          []string
}

func (l listener) String() string {
	return string(l.protocol) + " to " + string(l.backend) + ":" + strconv.Itoa(int(l.nodePort))
}

// Description is what DescribeLoadBalancers says of one load balancer.
type Description = types.LoadBalancerDescription

// List describes the named load balancer, or without a name every one in the region.
func List(ctx context.Context, reader awsapi.ELBReader, name ...string) ([]Description, error) {
	input := &elb.DescribeLoadBalancersInput{LoadBalancerNames: name, PageSize: balancer.PageSize(len(name) == 0)}
	found, err := awsapi.Collect(ctx, elb.NewDescribeLoadBalancersPaginator(reader, input),
		func(page *elb.DescribeLoadBalancersOutput) []Description { return page.LoadBalancerDescriptions })
	return found, awsapi.Ignore(awsapi.IsNotFound, err)
}

// Observe finds the Service's load balancer in a listing.
func Observe(id spec.Identity, listing []Description) (*Balancer, error) {
	b := &Balancer{id: id, facts: balancer.Facts{Kind: spec.Classic}, instances: members.NewSet(), listeners: map[int32]listener{}, backendPolicies: map[int32][]string{}}
	b.instances.Joined = map[string]time.Time{}
	i := slices.IndexFunc(listing, func(found Description) bool { return aws.ToString(found.LoadBalancerName) == id.Name })
	if i < 0 {
		return b, nil
	}
	if vpcID := aws.ToString(listing[i].VPCId); vpcID != id.Cluster.VPCID {
		return nil, balancer.ForeignError{Name: id.Name, Why: "is in " + vpcID}
	}
	b.describe(listing[i])
	return b, nil
}

// ReadTags implements balancer.State.
func (b *Balancer) ReadTags(ctx context.Context, readers awsapi.Readers) (awsapi.Tags, error) {
	byName, err := ReadTags(ctx, readers.ELB, []string{b.id.Name})
	return byName[b.id.Name], err
}

func (b *Balancer) describe(found Description) {
	b.facts = balancer.Facts{
		Kind: spec.Classic, Exists: true, Hostname: aws.ToString(found.DNSName), Internal: aws.ToString(found.Scheme) == spec.Scheme(true),
		SubnetIDs: found.Subnets, GroupIDs: found.SecurityGroups,
	}
	for _, described := range found.ListenerDescriptions {
		if l := described.Listener; l != nil {
			b.listeners[l.LoadBalancerPort] = listener{
				protocol: spec.Protocol(strings.ToUpper(aws.ToString(l.Protocol))), backend: spec.Protocol(strings.ToUpper(aws.ToString(l.InstanceProtocol))),
				nodePort: aws.ToInt32(l.InstancePort), certificate: aws.ToString(l.SSLCertificateId), policies: described.PolicyNames,
			}
		}
	}
	for _, backend := range found.BackendServerDescriptions {
		b.backendPolicies[aws.ToInt32(backend.InstancePort)] = backend.PolicyNames
	}
	if found.Policies != nil {
		b.policies = slices.Clone(found.Policies.OtherPolicies)
		for _, policy := range found.Policies.LBCookieStickinessPolicies {
			b.stickinessPolicies = append(b.stickinessPolicies, aws.ToString(policy.PolicyName))
		}
		for _, policy := range found.Policies.AppCookieStickinessPolicies {
			b.stickinessPolicies = append(b.stickinessPolicies, aws.ToString(policy.PolicyName))
		}
	}
	if found.HealthCheck != nil {
		b.health = *found.HealthCheck
	}
	for _, instance := range found.Instances {
		b.instances.Registered[aws.ToString(instance.InstanceId)] = nodefilter.HealthUnknown
	}
}

// ReadTags returns the tags of load balancers by name.
func ReadTags(ctx context.Context, reader awsapi.ELBReader, names []string) (map[string]awsapi.Tags, error) {
	byName := map[string]awsapi.Tags{}
	for batch := range slices.Chunk(names, balancer.TagReadBatch) {
		out, err := reader.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: batch})
		if err != nil {
			return nil, err
		}
		for _, described := range out.TagDescriptions {
			tags := awsapi.Tags{}
			for _, tag := range described.Tags {
				tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			byName[aws.ToString(described.LoadBalancerName)] = tags
		}
	}
	return byName, nil
}

// Facts implements balancer.State.
func (b *Balancer) Facts() *balancer.Facts { return &b.facts }

// Backends implements balancer.State. Node rules for this kind do not depend on ports.
func (b *Balancer) Backends() []spec.Listener { return nil }

// ReadMembers implements balancer.State. The instances came with the description.
func (b *Balancer) ReadMembers(ctx context.Context, reader balancer.Reader, health bool) error {
	if !health || !b.facts.Exists {
		return nil
	}
	allowed, err := reader.IfAllowed("DescribeInstanceHealth", "keeping the last healthy instances until their replacements are healthy", func() error {
		out, err := reader.ELB.DescribeInstanceHealth(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: &b.id.Name})
		if err != nil {
			return err
		}
		for _, state := range out.InstanceStates {
			id := aws.ToString(state.InstanceId)
			switch _, registered := b.instances.Registered[id]; {
			// ELB lists a draining instance as in service.
			case strings.Contains(aws.ToString(state.Description), "deregistration currently in progress"):
				delete(b.instances.Registered, id)
				b.instances.Draining.Insert(id)
			case registered:
				b.instances.Registered[id] = healthOf(state)
			}
		}
		return nil
	})
	if !allowed {
		b.guessHealth(reader.Now())
	}
	return err
}

// registrationTime is how long ELB takes to start checking a new instance, at a generous guess.
const registrationTime = 40 * time.Second

// guessHealth stops calling instances new once they have had time to pass their checks.
func (b *Balancer) guessHealth(now time.Time) {
	checks := time.Duration(aws.ToInt32(b.health.Interval)*aws.ToInt32(b.health.HealthyThreshold)) * time.Second
	for id, health := range b.instances.Registered {
		if health != nodefilter.Starting || now.Sub(b.instances.Joined[id]) >= registrationTime+checks {
			b.instances.Registered[id] = nodefilter.HealthUnknown
		}
	}
}

// healthOf reads the description too, since ELB calls a starting instance out of service.
func healthOf(state types.InstanceState) nodefilter.Health {
	description := aws.ToString(state.Description)
	switch {
	case aws.ToString(state.State) == "InService":
		return nodefilter.Healthy
	case strings.Contains(description, "registration is still in progress"), strings.Contains(description, "has not passed the configured HealthyThreshold"):
		return nodefilter.Starting
	case aws.ToString(state.State) == "OutOfService":
		return nodefilter.Unhealthy
	}
	return nodefilter.HealthUnknown
}

// ReadSettings implements balancer.State.
func (b *Balancer) ReadSettings(ctx context.Context, reader balancer.Reader, _ *spec.Spec, _ record.Record) error {
	if !b.facts.Exists {
		return nil
	}
	out, err := reader.ELB.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: &b.id.Name})
	if err == nil {
		b.attributes = out.LoadBalancerAttributes
	}
	return err
}

// Serves implements balancer.State.
func (b *Balancer) Serves(want spec.Listener) bool {
	have := b.listeners[want.Port]
	return have.protocol == want.Protocol && have.backend == want.Backend &&
		strings.HasPrefix(strings.ToUpper(aws.ToString(b.health.Target)), string(want.Health.Protocol)+":")
}
