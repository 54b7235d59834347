package loadbalancer

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/shared"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// observer reads AWS, and holds the reads that Services share.
type observer struct {
	reader  balancer.Reader
	cluster awsapi.Cluster

	groups       *securitygroup.Store
	subnets      *shared.Value[subnets.Subnets]
	topology     *shared.Value[subnets.Topology]
	classic      *shared.Value[listing[clb.Description]]
	network      *shared.Value[listing[nlb.Description]]
	targetGroups *shared.Value[[]nlb.GroupDescription]
}

// listing is the VPC's load balancers of one kind that are named as a Service's would be.
type listing[D any] struct {
	all []D
	// tags are by name, and nil if IAM does not allow reading them.
	tags map[string]awsapi.Tags
}

func newObserver(readers awsapi.Readers, cluster awsapi.Cluster, clock clock.PassiveClock) *observer {
	o := &observer{reader: balancer.NewReader(readers, clock), cluster: cluster, groups: securitygroup.NewStore(readers.EC2, cluster, clock, readLag)}
	o.subnets = shared.New(clock, func(ctx context.Context) (subnets.Subnets, error) {
		return subnets.Observe(ctx, readers.EC2, cluster.VPCID)
	})
	o.topology = shared.New(clock, func(ctx context.Context) (subnets.Topology, error) {
		return subnets.ObserveTopology(ctx, readers.EC2, cluster.VPCID)
	})
	o.classic, o.network = shared.New(clock, o.listClassic), shared.New(clock, o.listNetwork)
	o.targetGroups = shared.New(clock, func(ctx context.Context) ([]nlb.GroupDescription, error) {
		return nlb.ListGroups(ctx, readers.ELBV2, nil)
	})
	return o
}

var serviceMadeName = regexp.MustCompile(`^a[0-9a-f]{31}$`)

func (o *observer) mayBeOurs(name, vpcID *string) bool {
	return aws.ToString(vpcID) == o.cluster.VPCID && serviceMadeName.MatchString(aws.ToString(name))
}

func (o *observer) listClassic(ctx context.Context) (found listing[clb.Description], err error) {
	if found.all, err = clb.List(ctx, o.reader.ELB); err != nil {
		return found, err
	}
	var names []string
	for _, described := range found.all {
		if o.mayBeOurs(described.LoadBalancerName, described.VPCId) {
			names = append(names, *described.LoadBalancerName)
		}
	}
	err = o.reader.IfTagsAllowed(func() (err error) {
		found.tags, err = clb.ReadTags(ctx, o.reader.ELB, names)
		return err
	})
	return found, err
}

func (o *observer) listNetwork(ctx context.Context) (found listing[nlb.Description], err error) {
	if found.all, err = nlb.List(ctx, o.reader.ELBV2); err != nil {
		return found, err
	}
	var names, arns []string
	for _, described := range found.all {
		if o.mayBeOurs(described.LoadBalancerName, described.VpcId) {
			names, arns = append(names, *described.LoadBalancerName), append(arns, aws.ToString(described.LoadBalancerArn))
		}
	}
	err = o.reader.IfTagsAllowed(func() error {
		byARN, err := nlb.ReadTags(ctx, o.reader.ELBV2, arns)
		if err == nil {
			found.tags = map[string]awsapi.Tags{}
			for i, name := range names {
				found.tags[name] = byARN[arns[i]]
			}
		}
		return err
	})
	return found, err
}

// search says how to look for one Service's load balancer.
type search struct {
	id spec.Identity
	// listed takes the listings shared at start-up instead of asking by name.
	listed bool
	// loose also finds target groups that have lost their load balancer, with the record's help.
	loose  bool
	record record.Record
}

func (s search) maxAge() time.Duration {
	if s.listed {
		return startupMaxAge
	}
	return shared.Now
}

// locate returns the load balancer that exists, of either kind, or else the absence of the expected one.
func (o *observer) locate(ctx context.Context, s search, expected spec.Kind) (balancer.State, error) {
	first, second := o.findClassic, o.findNetwork
	if expected == spec.Network {
		first, second = second, first
	}
	state, err := first(ctx, s)
	if err != nil || state.Facts().Exists {
		return state, err
	}
	if s.listed {
		// The Service has had a load balancer, so a listing that lacks it is not taken at its word.
		s.listed = false
		return o.locate(ctx, s, expected)
	}
	s.loose = false
	if other, err := second(ctx, s); err != nil || other.Facts().Exists {
		return other, err
	}
	return state, nil
}

// describe returns a listing that has the load balancer if it exists.
func describe[D any](ctx context.Context, s search, everyone *shared.Value[listing[D]], byName func() ([]D, error)) (found listing[D], err error) {
	if s.listed {
		return everyone.Get(ctx, startupMaxAge)
	}
	found.all, err = byName()
	return found, err
}

func (o *observer) findClassic(ctx context.Context, s search) (balancer.State, error) {
	found, err := describe(ctx, s, o.classic, func() ([]clb.Description, error) { return clb.List(ctx, o.reader.ELB, s.id.Name) })
	if err != nil {
		return nil, err
	}
	state, err := clb.Observe(s.id, found.all)
	if err != nil {
		return nil, err
	}
	return state, o.reader.CheckOwner(ctx, s.id, state, found.tags[s.id.Name])
}

func (o *observer) findNetwork(ctx context.Context, s search) (balancer.State, error) {
	found, err := describe(ctx, s, o.network, func() ([]nlb.Description, error) { return nlb.List(ctx, o.reader.ELBV2, s.id.Name) })
	if err != nil {
		return nil, err
	}
	state, err := nlb.Observe(s.id, found.all)
	if err != nil {
		return nil, err
	}
	if err := o.reader.CheckOwner(ctx, s.id, state, found.tags[s.id.Name]); err != nil {
		return nil, err
	}
	var groups []nlb.GroupDescription
	switch exists := state.Facts().Exists; {
	case s.loose || (s.listed && exists):
		groups, err = o.targetGroups.Get(ctx, s.maxAge())
	case exists:
		groups, err = nlb.ListGroups(ctx, o.reader.ELBV2, state.ARN())
	}
	if !s.loose {
		// Proving whose a loose group is takes time, and a node change has no use for one.
		groups = slices.DeleteFunc(slices.Clone(groups), func(group nlb.GroupDescription) bool { return len(group.LoadBalancerArns) == 0 })
	}
	state.Adopt(groups, s.record)
	return state, err
}

// vpc is what surrounds a load balancer.
type vpc struct {
	groups   securitygroup.Groups
	subnets  subnets.Subnets
	topology subnets.Topology
}

// readVPC reads the groups and the subnets, which must include the load balancer's own.
func (o *observer) readVPC(ctx context.Context, maxAge time.Duration, facts *balancer.Facts) (v vpc, err error) {
	if v.groups, err = o.groups.Observe(ctx, maxAge); err != nil {
		return v, err
	}
	v.subnets, err = o.subnets.Get(ctx, maxAge)
	if err == nil && len(v.subnets.Only(facts.SubnetIDs)) < len(facts.SubnetIDs) {
		v.subnets, err = o.subnets.Get(ctx, shared.Now)
	}
	return v, err
}
