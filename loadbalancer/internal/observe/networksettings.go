package observe

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// settingsReader reads one NLB's settings.
type settingsReader struct {
	network *Network
	nlb.Settings
	old record.Hints
}

// readNetworkSettings reads only what the Service sets or has set.
func (r Reader) readNetworkSettings(
	ctx context.Context, candidates []*spec.Spec, found described,
) (balancer.Settings, error) {
	s := settingsReader{network: r.Network, old: r.Hints}
	s.Description, s.GroupAttributes = found.network, map[string]spec.Attributes{}
	if found.Exists {
		if err := s.readLoadBalancer(ctx, found); err != nil {
			return nil, err
		}
	}
	var listeners []spec.Listener
	for _, wanted := range candidates {
		listeners = slices.Concat(listeners, wanted.Listeners, wanted.OtherListeners())
	}
	if err := s.readTakenNames(ctx, r.idOf(found), listeners, found); err != nil {
		return nil, err
	}
	for _, want := range listeners {
		group := s.GroupFor(r.Memory.id, want, found.TargetGroups, s.old)
		if err := s.readGroupAttributes(ctx, want, group); err != nil {
			return nil, err
		}
		if err := s.readListener(ctx, want); err != nil {
			return nil, err
		}
	}
	if found.Exists && (candidates[len(candidates)-1].CapacityUnits != nil || s.old.Settings.Has(record.Capacity)) {
		read := func() error { return s.readCapacity(ctx, found.ARN) }
		if _, err := r.Permissions.ifAllowed(nlb.DescribeCapacityReservation, "settings of some Services",
			read); err != nil {
			return nil, err
		}
	}
	if len(candidates[0].Tags)+len(s.old.Tags) == 0 {
		return s.Settings, nil
	}
	var arns []string
	for _, resource := range s.Taggable(r.Memory.id, found.TargetGroups) {
		arns = append(arns, resource.ID)
	}
	var err error
	s.Tags, err = r.Network.Tags(ctx, arns)
	return s.Settings, err
}

// readTakenNames lists the region's target groups before one is made: ELB would hand out another's for its name.
func (r *settingsReader) readTakenNames(
	ctx context.Context, id ownership.LoadBalancer, listeners []spec.Listener, found described,
) (err error) {
	lacksGroup := func(want spec.Listener) bool { return r.GroupFor(id, want, found.TargetGroups, r.old).ARN == "" }
	if !found.groupsAreListed && slices.ContainsFunc(listeners, lacksGroup) {
		found.listedGroups, err = r.network.targetGroups.get(ctx, readNow, r.network.ListTargetGroups)
	}
	r.TakenNames = nlb.TakenNames(id, found.listedGroups)
	return err
}

func (r *settingsReader) readLoadBalancer(ctx context.Context, found described) error {
	listeners, err := r.network.listListeners(ctx, found.ARN)
	if err != nil {
		return err
	}
	input := &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: &found.ARN}
	out, err := r.network.aws.ELBV2.DescribeLoadBalancerAttributes(ctx, input)
	if err != nil {
		return err
	}
	r.Listeners = nlb.DescribeListeners(listeners, found.TargetGroups)
	r.Attributes = nlb.AttributesFrom(out.Attributes)
	return awsapi.RequireList(out.Attributes)
}

// ifSet makes a read if the Service sets some keys, or has set the old ones.
func (r *settingsReader) ifSet(keys int, old []string, action string, read func() error) (denied bool, err error) {
	if keys+len(old) == 0 {
		return false, nil
	}
	allowed, err := r.network.Permissions.ifAllowed(action, "settings of some Services", read)
	return !allowed, err
}

func (r *settingsReader) readGroupAttributes(ctx context.Context, want spec.Listener, group targets.TargetGroup) error {
	if group.ARN == "" || r.GroupAttributes[group.Name] != nil {
		return nil
	}
	read := func() error {
		attributes, err := r.network.readGroupAttributes(ctx, group.ARN)
		if err == nil {
			r.GroupAttributes[group.Name] = attributes
		}
		return err
	}
	old := r.old.TargetGroupAttributes.Of(want.Port)
	_, err := r.ifSet(len(want.TargetGroupAttributes), old, nlb.DescribeTargetGroupAttributes, read)
	return err
}

func (r *settingsReader) readListener(ctx context.Context, want spec.Listener) (err error) {
	l, exists := r.Listeners[want.Port]
	if !exists || want.OtherService != "" {
		return nil
	}
	l.AttributesDenied, err = r.ifSet(len(want.Attributes), r.old.ListenerAttributes.Of(want.Port),
		nlb.DescribeListenerAttributes, func() error { return r.readListenerAttributes(ctx, &l) })
	if err == nil && l.Protocol == traffic.TLS && want.Protocol == traffic.TLS {
		l.CertificatesDenied, err = r.ifSet(len(want.Certificates)-1, r.old.Certificates.Of(want.Port),
			nlb.DescribeListenerCertificates, func() error { return r.readCertificates(ctx, &l) })
	}
	r.Listeners[want.Port] = l
	return err
}

func (r *settingsReader) readListenerAttributes(ctx context.Context, l *nlb.Listener) error {
	out, err := r.network.aws.ELBV2.DescribeListenerAttributes(ctx,
		&elbv2.DescribeListenerAttributesInput{ListenerArn: &l.ARN})
	if err != nil {
		return err
	}
	l.Attributes = nlb.AttributesFrom(out.Attributes)
	return awsapi.RequireList(out.Attributes)
}

func (r *settingsReader) readCertificates(ctx context.Context, l *nlb.Listener) error {
	input := &elbv2.DescribeListenerCertificatesInput{ListenerArn: &l.ARN}
	found, err := awsapi.Collect(ctx, elbv2.NewDescribeListenerCertificatesPaginator(r.network.aws.ELBV2, input),
		func(page *elbv2.DescribeListenerCertificatesOutput) []elbv2types.Certificate {
			return page.Certificates
		})
	l.ExtraCertificates = nil
	for _, certificate := range found {
		if !aws.ToBool(certificate.IsDefault) {
			l.ExtraCertificates = append(l.ExtraCertificates, aws.ToString(certificate.CertificateArn))
		}
	}
	return err
}

func (r *settingsReader) readCapacity(ctx context.Context, arn string) error {
	out, err := r.network.aws.ELBV2.DescribeCapacityReservation(ctx,
		&elbv2.DescribeCapacityReservationInput{LoadBalancerArn: &arn})
	if err == nil {
		reserved := ptr.Deref(out.MinimumLoadBalancerCapacity, elbv2types.MinimumLoadBalancerCapacity{})
		r.CapacityUnits = new(aws.ToInt32(reserved.CapacityUnits))
	}
	return err
}
