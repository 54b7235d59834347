package gateway

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Delay holds every call for the given time, as a network does.
func Delay(latency time.Duration) Interceptor {
	return func(ctx context.Context, call Call, next Handler) Response {
		time.Sleep(latency)
		return next(ctx, call)
	}
}

// bucket is one of AWS's token buckets. The sizes are not taken from the controller's own table, which
// they are there to check.
type bucket struct {
	api       API
	name      string
	capacity  int
	perSecond rate.Limit
}

// PublishedLimits throttles calls as an account with ELB's and EC2's default request limits does. Its
// buckets start full, and a refused call takes no token.
func PublishedLimits() Interceptor {
	var mutex sync.Mutex
	limiters := map[bucket]*rate.Limiter{}
	admit := func(buckets []bucket) bool {
		mutex.Lock()
		defer mutex.Unlock()
		for _, b := range buckets {
			if limiters[b] == nil {
				limiters[b] = rate.NewLimiter(b.perSecond, b.capacity)
			}
			if limiters[b].Tokens() < 1 {
				return false
			}
		}
		for _, b := range buckets {
			limiters[b].Allow()
		}
		return true
	}
	return func(ctx context.Context, call Call, next Handler) Response {
		switch {
		case admit(bucketsOf(call)):
			return next(ctx, call)
		case call.API == EC2:
			return Fail(call, http.StatusServiceUnavailable, ec2Throttle, "Request limit exceeded.")
		}
		return refuse(call, elbThrottle, "Rate exceeded")
	}
}

const ec2Throttle, elbThrottle = "RequestLimitExceeded", "Throttling"

// Throttled reports whether the call was refused for its rate.
func (r Record) Throttled() bool { return r.ErrorCode == ec2Throttle || r.ErrorCode == elbThrottle }

// IsRegistration reports whether the call adds targets to a load balancer or removes some.
func (c Call) IsRegistration() bool {
	return c.Is(ELBv2, "RegisterTargets", "DeregisterTargets") ||
		c.Is(ELB, "RegisterInstancesWithLoadBalancer", "DeregisterInstancesFromLoadBalancer")
}

func bucketsOf(call Call) []bucket {
	switch call.API {
	case EC2:
		return []bucket{ec2Bucket(call)}
	case ELB, ELBv2:
		return []bucket{{call.API, "account", 40, 10}, elbBucket(call)}
	default:
		return nil
	}
}

func elbBucket(call Call) bucket {
	switch {
	case !call.IsWrite():
		return bucket{call.API, "non-mutating", 200, 50}
	case call.IsRegistration():
		return bucket{call.API, "registration", 20, 4}
	case call.Is(call.API, "CreateLoadBalancer", "SetSubnets", "AttachLoadBalancerToSubnets",
		"DetachLoadBalancerFromSubnets"):
		return bucket{call.API, "resource-intensive", 10, 0.2}
	}
	return bucket{call.API, "mutating", 20, 3}
}

func ec2Bucket(call Call) bucket {
	switch {
	case call.Action == "DescribeInstanceTopology":
		return bucket{EC2, call.Action, 1, 1}
	case call.Is(EC2, "DescribeInstances", "DescribeSecurityGroups", "DescribeNetworkInterfaces") &&
		len(call.Params) == 0:
		return bucket{EC2, call.Action, 50, 10}
	case !call.IsWrite():
		return bucket{EC2, call.Action, 100, 20}
	case strings.HasSuffix(call.Action, "Tags"):
		return bucket{EC2, call.Action, 100, 10}
	}
	return bucket{EC2, call.Action, 50, 5}
}
