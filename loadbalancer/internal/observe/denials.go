package observe

import (
	"context"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// askAgainAfter is how soon a newly granted permission is noticed.
const askAgainAfter = 10 * time.Minute

// IAM actions that the incumbent's policy lacks.
const (
	describeTags           = "elasticloadbalancing:DescribeTags"
	describeInstanceHealth = "elasticloadbalancing:DescribeInstanceHealth"
)

// NoteDenial logs, once for each IAM action, that the controller goes on without it.
func (o *Observer) NoteDenial(action, neededFor string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, said := o.deniedAt[action]; !said {
		klog.InfoS("Going on without an IAM permission", "action", action, "neededFor", neededFor)
	}
	o.deniedAt[action] = o.clock.Now()
}

// ifAllowed makes a read unless it was lately denied. A denial is no error.
func (o *Observer) ifAllowed(action, neededFor string, read func() error) (allowed bool, err error) {
	if o.isDenied(action) {
		return false, nil
	}
	if err := read(); !awsapi.IsDenied(err) {
		return true, err
	}
	o.NoteDenial(action, neededFor)
	return false, nil
}

// HidesHealth reports whether the health of this kind's targets is only guessed.
func (o *Observer) HidesHealth(kind spec.Kind) bool {
	return kind == spec.Classic && o.isDenied(describeInstanceHealth)
}

// HidesTags reports whether IAM has lately denied reading ELB's tags.
func (o *Observer) HidesTags() bool { return o.isDenied(describeTags) }

func (o *Observer) isDenied(action string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	at, denied := o.deniedAt[action]
	return denied && o.clock.Since(at) < askAgainAfter
}

// probeTags finds out whether IAM hides tags while no load balancer has any. It denies before it looks for the name.
func (o *Observer) probeTags(ctx context.Context, name string) {
	brief, cancel := context.WithTimeout(ctx, otherKindPatience)
	defer cancel()
	_, _ = o.readTags([]string{name}, true, func(batch []string, _ map[string]awsapi.Tags) error {
		_, err := o.aws.ELB.DescribeTags(brief, &elb.DescribeTagsInput{LoadBalancerNames: batch})
		return err
	})
}
