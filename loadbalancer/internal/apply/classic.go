package apply

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func (w *writer) writeClassic(ctx context.Context, operation plan.Operation) error {
	api := w.AWS.ELB
	switch call := operation.(type) {
	case plan.Call[clb.Create]:
		return w.createClassic(ctx, call.Input)
	case plan.Call[elb.DeregisterInstancesFromLoadBalancerInput]:
		return send(ctx, api.DeregisterInstancesFromLoadBalancer, call.Input)
	case plan.Call[elb.DeleteLoadBalancerInput]:
		return w.deleted(send(ctx, api.DeleteLoadBalancer, call.Input), spec.Classic)
	case plan.Call[elb.AttachLoadBalancerToSubnetsInput]:
		return w.changed(send(ctx, api.AttachLoadBalancerToSubnets, call.Input), func(lb *balancer.LoadBalancer) {
			lb.SubnetIDs = sets.List(sets.New(lb.SubnetIDs...).Insert(call.Input.Subnets...))
		})
	case plan.Call[elb.DetachLoadBalancerFromSubnetsInput]:
		return w.changed(send(ctx, api.DetachLoadBalancerFromSubnets, call.Input), func(lb *balancer.LoadBalancer) {
			lb.SubnetIDs = sets.List(sets.New(lb.SubnetIDs...).Delete(call.Input.Subnets...))
		})
	case plan.Call[elb.ApplySecurityGroupsToLoadBalancerInput]:
		call.Input.SecurityGroups = w.groupIDs(call.Input.SecurityGroups)
		err := send(ctx, api.ApplySecurityGroupsToLoadBalancer, call.Input)
		return w.changed(err, func(lb *balancer.LoadBalancer) { lb.GroupIDs = call.Input.SecurityGroups })
	case plan.Call[elb.CreateLoadBalancerListenersInput]:
		return send(ctx, api.CreateLoadBalancerListeners, call.Input)
	case plan.Call[elb.DeleteLoadBalancerListenersInput]:
		return send(ctx, api.DeleteLoadBalancerListeners, call.Input)
	case plan.Call[clb.ReplaceListener]:
		return w.replaceListener(ctx, call.Input)
	case plan.Call[clb.RotateCertificate]:
		return w.rotateCertificate(ctx, call.Input)
	case plan.Call[elb.CreateLoadBalancerPolicyInput]:
		return awsapi.Ignore(awsapi.IsDuplicate, send(ctx, api.CreateLoadBalancerPolicy, call.Input))
	case plan.Call[elb.SetLoadBalancerPoliciesForBackendServerInput]:
		return send(ctx, api.SetLoadBalancerPoliciesForBackendServer, call.Input)
	case plan.Call[elb.SetLoadBalancerPoliciesOfListenerInput]:
		return send(ctx, api.SetLoadBalancerPoliciesOfListener, call.Input)
	case plan.Call[elb.ConfigureHealthCheckInput]:
		return send(ctx, api.ConfigureHealthCheck, call.Input)
	case plan.Call[elb.ModifyLoadBalancerAttributesInput]:
		return w.modifyClassicAttributes(ctx, call.Input)
	}
	return errOtherAPI
}

func (w *writer) createClassic(ctx context.Context, create clb.Create) error {
	create.Input.SecurityGroups = w.groupIDs(create.Input.SecurityGroups)
	out, err := w.AWS.ELB.CreateLoadBalancer(ctx, &create.Input)
	if err != nil {
		return err
	}
	made := create.Result
	made.Hostname, made.GroupIDs = aws.ToString(out.DNSName), create.Input.SecurityGroups
	w.Memory.CreatedGroup(made.TargetGroups[0])
	w.Memory.Changed(func(lb *balancer.LoadBalancer) { *lb = made })
	return nil
}

func (w *writer) rotateCertificate(ctx context.Context, rotate clb.RotateCertificate) error {
	err := send(ctx, w.AWS.ELB.SetLoadBalancerListenerSSLCertificate, elb.SetLoadBalancerListenerSSLCertificateInput{
		LoadBalancerName: &rotate.LoadBalancer,
		LoadBalancerPort: rotate.New.Port,
		SSLCertificateId: &rotate.New.Certificate,
	})
	if awsapi.IsDenied(err) {
		// The incumbent's IAM policy allows only its way, which closes the port for a moment.
		w.Observer.Permissions.NoteDenial(awsapi.Action(err),
			"changing a Classic listener's certificate without closing its port")
		return w.replaceListener(ctx, clb.ReplaceListener(rotate))
	}
	return err
}

func (w *writer) replaceListener(ctx context.Context, replace clb.ReplaceListener) error {
	name := &replace.LoadBalancer
	input := elb.DeleteLoadBalancerListenersInput{LoadBalancerName: name, LoadBalancerPorts: []int32{replace.Old.Port}}
	if err := send(ctx, w.AWS.ELB.DeleteLoadBalancerListeners, input); err != nil {
		return err
	}
	err := w.createClassicListener(ctx, name, replace.New)
	if err != nil {
		// A certificate that does not exist must not leave the port closed. If this fails too, the retry sees to it.
		_ = w.createClassicListener(ctx, name, replace.Old)
	}
	return err
}

func (w *writer) createClassicListener(ctx context.Context, name *string, listener clb.Listener) error {
	input := elb.CreateLoadBalancerListenersInput{
		LoadBalancerName: name, Listeners: []elbtypes.Listener{listener.Input()},
	}
	if err := send(ctx, w.AWS.ELB.CreateLoadBalancerListeners, input); err != nil || len(listener.Policies) == 0 {
		return err
	}
	return send(ctx, w.AWS.ELB.SetLoadBalancerPoliciesOfListener, elb.SetLoadBalancerPoliciesOfListenerInput{
		LoadBalancerName: name, LoadBalancerPort: listener.Port, PolicyNames: listener.Policies,
	})
}
