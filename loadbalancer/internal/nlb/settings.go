package nlb

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// ReadSettings implements balancer.State. It reads only what the Service sets or has set.
func (b *Balancer) ReadSettings(ctx context.Context, reader balancer.Reader, s *spec.Spec, old record.Record) error {
	if b.facts.Exists {
		if err := b.readListeners(ctx, reader.ELBV2); err != nil {
			return err
		}
		out, err := reader.ELBV2.DescribeLoadBalancerAttributes(ctx, &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: b.ARN()})
		if err != nil {
			return err
		}
		b.attributes = attributesFrom(out.Attributes)
	}
	for _, want := range s.Listeners {
		if err := b.readPortSettings(ctx, reader, want, old); err != nil {
			return err
		}
	}
	if len(s.Tags)+len(old.Keys(record.Tag)) == 0 {
		return nil
	}
	return reader.IfTagsAllowed(func() (err error) {
		var arns []string
		for _, resource := range b.taggable() {
			arns = append(arns, resource.arn)
		}
		b.tags, err = ReadTags(ctx, reader.ELBV2, arns)
		return err
	})
}

// readPortSettings notes each denial, since the Service asks for what cannot then be checked.
func (b *Balancer) readPortSettings(ctx context.Context, reader balancer.Reader, want spec.Listener, old record.Record) (err error) {
	read := func(wanted int, scope record.Scope, operation string, call func() error) (denied bool) {
		if err != nil || wanted+len(old.Keys(scope)) == 0 {
			return false
		}
		var allowed bool
		if allowed, err = reader.IfAllowed(operation, "settings of some Services", call); !allowed && !slices.Contains(b.unreadable, operation) {
			b.unreadable = append(b.unreadable, operation)
		}
		return !allowed
	}
	if group := b.groupFor(want); group != nil {
		read(len(want.TargetGroupAttributes), record.TargetGroupAttribute(want.Port), "DescribeTargetGroupAttributes", func() error {
			out, err := reader.ELBV2.DescribeTargetGroupAttributes(ctx, &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: &group.arn})
			if err == nil {
				group.attributes = attributesFrom(out.Attributes)
			}
			return err
		})
	}
	l := b.listeners[want.Port]
	if l == nil {
		return err
	}
	l.unreadable = read(len(want.Attributes), record.ListenerAttribute(want.Port), "DescribeListenerAttributes", func() error {
		out, err := reader.ELBV2.DescribeListenerAttributes(ctx, &elbv2.DescribeListenerAttributesInput{ListenerArn: &l.arn})
		if err == nil {
			l.attributes = attributesFrom(out.Attributes)
		}
		return err
	})
	if l.protocol == spec.TLS && want.Protocol == spec.TLS {
		denied := read(len(want.Certificates)-1, record.Certificate(want.Port), "DescribeListenerCertificates", func() error { return l.readCertificates(ctx, reader.ELBV2) })
		l.unreadable = l.unreadable || denied
	}
	return err
}

func (b *Balancer) readListeners(ctx context.Context, reader awsapi.ELBV2Reader) error {
	found, err := awsapi.Collect(ctx,
		elbv2.NewDescribeListenersPaginator(reader, &elbv2.DescribeListenersInput{LoadBalancerArn: b.ARN()}),
		func(page *elbv2.DescribeListenersOutput) []types.Listener { return page.Listeners })
	for _, described := range found {
		l := &listener{arn: aws.ToString(described.ListenerArn), protocol: spec.Protocol(described.Protocol), tlsPolicy: aws.ToString(described.SslPolicy)}
		l.alpn = cmp.Or(described.AlpnPolicy...)
		if len(described.Certificates) > 0 {
			l.certificate = aws.ToString(described.Certificates[0].CertificateArn)
		}
		if i := slices.IndexFunc(b.serving, func(group *targetGroup) bool { return forwardsTo(described, group.arn) }); i >= 0 {
			l.group = b.serving[i]
		}
		b.listeners[aws.ToInt32(described.Port)] = l
	}
	return err
}

func forwardsTo(listener types.Listener, groupARN string) bool {
	return slices.ContainsFunc(listener.DefaultActions, func(action types.Action) bool {
		return aws.ToString(action.TargetGroupArn) == groupARN || (action.ForwardConfig != nil &&
			slices.ContainsFunc(action.ForwardConfig.TargetGroups, func(group types.TargetGroupTuple) bool { return aws.ToString(group.TargetGroupArn) == groupARN }))
	})
}

// ReadTags implements balancer.State.
func (b *Balancer) ReadTags(ctx context.Context, readers awsapi.Readers) (awsapi.Tags, error) {
	byARN, err := ReadTags(ctx, readers.ELBV2, []string{*b.ARN()})
	return byARN[*b.ARN()], err
}

// ReadTags returns the tags of ELBv2 resources by ARN.
func ReadTags(ctx context.Context, reader awsapi.ELBV2Reader, arns []string) (map[string]awsapi.Tags, error) {
	byARN := map[string]awsapi.Tags{}
	for batch := range slices.Chunk(arns, balancer.TagReadBatch) {
		out, err := reader.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: batch})
		if err != nil {
			return nil, err
		}
		for _, described := range out.TagDescriptions {
			byARN[aws.ToString(described.ResourceArn)] = awsapi.Tags(attributesFrom(described.Tags))
		}
	}
	return byARN, nil
}
