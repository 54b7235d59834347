package clb

import (
	"context"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/members"
)

// Registries implements balancer.State.
func (b *Balancer) Registries() []members.Registry {
	if !b.facts.Exists {
		return nil
	}
	return []members.Registry{b}
}

func (b *Balancer) String() string { return "load balancer " + b.id.Name }

// Members implements members.Registry.
func (b *Balancer) Members() *members.Set { return &b.instances }

// Register implements members.Registry.
func (b *Balancer) Register(ctx context.Context, w awsapi.Writers, batch members.Batch) error {
	_, err := w.ELB.RegisterInstancesWithLoadBalancer(ctx, &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &b.id.Name, Instances: instances(batch)})
	return err
}

// Deregister implements members.Registry.
func (b *Balancer) Deregister(ctx context.Context, w awsapi.Writers, batch members.Batch) error {
	_, err := w.ELB.DeregisterInstancesFromLoadBalancer(ctx, &elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: &b.id.Name, Instances: instances(batch)})
	return err
}

func instances(batch members.Batch) []types.Instance {
	var list []types.Instance
	for _, id := range batch.IDs() {
		list = append(list, types.Instance{InstanceId: &id})
	}
	return list
}
