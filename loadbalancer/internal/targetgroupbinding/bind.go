package targetgroupbinding

import (
	"cmp"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Input is all that a binding rests on.
type Input struct {
	Object *Object
	// Group and Service are nil if they do not exist.
	Group   *nlb.NamedGroup
	Service *v1.Service
	// Others are the cluster's bindings, which may name the same group.
	Others  []*Object
	Cluster awsapi.Cluster
	Config  cloudconfig.LoadBalancer
}

// Bind returns the binding, and what is wrong with the object. The binding is nil unless the object may use the
// target group. Otherwise, whatever is wrong leaves the targets as they are.
func Bind(in Input) (*binding.Binding, error) {
	object := in.Object
	if err := object.CheckGroup(in.Config.Bindings); err != nil {
		return nil, err
	}
	if in.Group == nil {
		return nil, fmt.Errorf("there is no target group %s", object.Group())
	}
	if err := cmp.Or(in.checkProof(object), in.checkFits(), in.checkFree()); err != nil {
		return nil, err
	}
	group := in.Group.TargetGroup
	group.InOtherVPC = in.Group.VPCID != in.Cluster.VPCID
	b := &binding.Binding{
		Key:    binding.Key{LoadBalancer: object.OwnerName(), TargetType: group.TargetType},
		Object: object, Service: object.ServiceKey(), Role: object.Role(),
		Groups: targets.TargetGroups{group}, Owner: owner{object, in.Cluster, in.Config},
		// Until the targets are known, any security group may have some behind it.
		Backend: targets.None{}, Access: binding.ReadOnly, Rules: binding.IgnoreRules, SharesRules: true,
	}
	if object.DeletionTimestamp != nil {
		b.Access = binding.RemoveOnly
		return b, nil
	}
	return b, in.fill(b)
}

func (in Input) fill(b *binding.Binding) error {
	if err := in.Object.CheckTargets(in.Config); err != nil {
		return err
	}
	port, err := in.servicePort()
	if err != nil {
		return err
	}
	switch group := &b.Groups[0]; {
	case group.TargetType == traffic.IP && in.Object.Spec.NodeSelector != nil:
		return errSelectsNoNodes
	case group.TargetType == traffic.IP:
		group.ServicePort = port.Port
		b.Backend, b.Gates = targets.Pods{PortNames: map[int32]string{port.Port: port.Name}}, targets.UntilHealthy
	case port.NodePort == 0:
		return fmt.Errorf("%s takes instances, and port %d of Service %s has no node port", group, port.Port,
			in.Service.Name)
	default:
		group.ServicePort, group.Port = port.Port, port.NodePort
		selector, _ := in.Object.selector() // CheckTargets has seen it work.
		isLocal := in.Service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal
		b.Backend = targets.Nodes{Selection: nodefilter.Selection{Selector: selector, Local: isLocal}}
	}
	b.Access, b.SharesRules = binding.ReadWrite, false
	if !in.Config.DisableNodeRules {
		b.Rules = binding.ManageRules
	}
	return nil
}

// servicePort prefers the group's protocol, where a Service has one number for both TCP and UDP.
func (in Input) servicePort() (v1.ServicePort, error) {
	ref := in.Object.Spec.ServiceRef
	if in.Service == nil {
		return v1.ServicePort{}, fmt.Errorf("there is no Service %.100s", ref.Name)
	}
	return spec.FindPort(in.Service, ref.Port, in.Group.Protocol)
}
