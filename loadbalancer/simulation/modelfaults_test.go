package simulation

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// faultSource decides which calls go wrong. It is safe for concurrent use.
type faultSource struct {
	rig  *rig
	seed uint64

	mu sync.Mutex
	// share is the share of calls that go wrong.
	share float64
	// Each operation has a stream of its own, so that a replay depends less on the order of goroutines.
	streams map[string]*rand.Rand
}

func newFaultSource(r *rig, seed int) *faultSource {
	return &faultSource{rig: r, seed: uint64(seed), streams: map[string]*rand.Rand{}}
}

func (f *faultSource) setShare(share float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.share = share
}

// stream must be called under the lock.
func (f *faultSource) stream(call fake.Call) *rand.Rand {
	if f.streams[call.Action] == nil {
		digest := fnv.New64a()
		digest.Write([]byte(call.Action))
		f.streams[call.Action] = rand.New(rand.NewPCG(f.seed, digest.Sum64()))
	}
	return f.streams[call.Action]
}

func (f *faultSource) lag(call fake.Call) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return pick(f.stream(call), 0, 0, time.Second, readLag-time.Second)
}

func (f *faultSource) intercept(ctx context.Context, call fake.Call, proceed func() error) error {
	what, fault := f.choose(call)
	if fault == nil {
		return proceed()
	}
	f.rig.say("     fault:", call.Operation, resourceOf(call), what)
	return fault(ctx, call, proceed)
}

func (f *faultSource) choose(call fake.Call) (what string, fault fake.Interceptor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	random := f.stream(call)
	if random.Float64() >= f.share {
		return "", nil
	}
	delay := pick(random, 200*time.Millisecond, 2*time.Second, 8*time.Second)
	switch roll := random.IntN(100); {
	case roll < 5 && call.Write:
		return "is applied and hangs", hangAfterApplying
	case roll < 10:
		return "hangs", hang
	case roll < 22:
		return "arrives after " + delay.String(), arriveAfter(delay)
	case roll < 34:
		// A read's answer must not grow older than the controller allows for, with the account's own lag.
		if !call.Write {
			delay = 200 * time.Millisecond
		}
		return "is answered after " + delay.String(), answerAfter(delay)
	case roll < 67 && !call.Write:
		return "answers empty", fake.AnswerEmpty
	case roll < 67 && call.Write:
		return "loses its answer", fake.LoseAnswer
	}
	code := pick(random, "InternalFailure", "Throttling")
	return code, fake.Fail(code)
}

func hangAfterApplying(ctx context.Context, call fake.Call, proceed func() error) error {
	_ = proceed() // The caller never hears.
	return hang(ctx, call, proceed)
}

func arriveAfter(delay time.Duration) fake.Interceptor {
	return func(ctx context.Context, _ fake.Call, proceed func() error) error {
		if err := pause(ctx, delay); err != nil {
			return err
		}
		return proceed()
	}
}

func answerAfter(delay time.Duration) fake.Interceptor {
	return func(ctx context.Context, _ fake.Call, proceed func() error) error {
		answer := proceed()
		if err := pause(ctx, delay); err != nil {
			return err
		}
		return answer
	}
}

// deniable are the actions that a history denies for a while.
var deniable = []string{
	"ec2:AuthorizeSecurityGroupIngress", "ec2:RevokeSecurityGroupIngress", "ec2:CreateSecurityGroup",
	"ec2:DeleteSecurityGroup", "ec2:DescribeInstances", "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets",
	"elasticloadbalancing:ApplySecurityGroupsToLoadBalancer", "elasticloadbalancing:SetSecurityGroups",
	"elasticloadbalancing:CreateListener", "elasticloadbalancing:CreateLoadBalancerListeners",
	"elasticloadbalancing:ModifyListener", "elasticloadbalancing:DeleteListener",
	"elasticloadbalancing:CreateTargetGroup", "elasticloadbalancing:DeleteTargetGroup",
	"elasticloadbalancing:RegisterTargets", "elasticloadbalancing:DeregisterTargets",
	"elasticloadbalancing:DescribeTargetHealth", "elasticloadbalancing:DescribeInstanceHealth",
	"elasticloadbalancing:DescribeTargetGroupAttributes", "elasticloadbalancing:ModifyTargetGroupAttributes",
	"elasticloadbalancing:ModifyLoadBalancerAttributes", "elasticloadbalancing:DescribeTags",
	"elasticloadbalancing:SetSubnets", "elasticloadbalancing:SetIpAddressType",
}
