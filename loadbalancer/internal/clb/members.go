package clb

import (
	"cmp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

const (
	// registrationTime is how long ELB takes to start checking a new instance, at a generous guess.
	registrationTime = 40 * time.Second
	// LongestDraining is the most that a connection draining timeout can be.
	LongestDraining = time.Hour
)

// following returns empty members that keep what is known of this process's recent changes.
func following(previous targets.Members, now time.Time) targets.Members {
	members := targets.Members{
		Registered: map[targets.Target]nodefilter.Health{}, Draining: sets.New[targets.Target](),
		ChangedAt: map[targets.Target]time.Time{}, ReadAt: now,
	}
	for target, at := range previous.ChangedAt {
		if now.Sub(at) < LongestDraining {
			members.ChangedAt[target] = at
		}
	}
	return members
}

// DescribedMembers returns the instances in a description, which says nothing of health or draining.
func DescribedMembers(found Description, previous targets.Members, now time.Time) targets.Members {
	members := following(previous, now)
	members.DrainingUnknown = true
	for _, instance := range found.Instances {
		// A sync that has just read health may still be going by it.
		target := targets.Target{ID: aws.ToString(instance.InstanceId)}
		members.Registered[target] = cmp.Or(previous.Registered[target], nodefilter.MaybeStarting)
	}
	return members
}

// CheckedMembers returns the instances in an answer to DescribeInstanceHealth.
func CheckedMembers(states []elbtypes.InstanceState, previous targets.Members, now time.Time) targets.Members {
	members := following(previous, now)
	members.Reasons = map[targets.Target]string{}
	for _, state := range states {
		target := targets.Target{ID: aws.ToString(state.InstanceId)}
		// ELB lists a draining instance as in service, and a starting one as out of service.
		switch description := aws.ToString(state.Description); {
		case strings.Contains(description, "deregistration currently in progress"):
			members.Draining.Insert(target)
		case aws.ToString(state.State) == "InService":
			members.Registered[target] = nodefilter.Healthy
		case strings.Contains(description, "registration is still in progress"),
			strings.Contains(description, "has not passed the configured HealthyThreshold"):
			members.Registered[target] = nodefilter.Starting
		case aws.ToString(state.State) == "OutOfService":
			members.Registered[target] = nodefilter.Unhealthy
			members.Reasons[target] = strings.TrimSuffix(description, ".")
		default:
			members.Registered[target] = nodefilter.HealthUnknown
		}
	}
	return members
}

// GuessedMembers is for when IAM hides health. An instance counts as starting until it has had time to pass
// its checks, and as draining for as long as any can be. What the last leader deregistered is not known.
func GuessedMembers(check traffic.HealthCheck, previous targets.Members, leadingSince, now time.Time) targets.Members {
	members := following(previous, now)
	members.DrainingUnknown = now.Sub(leadingSince) < LongestDraining
	for target := range previous.Registered {
		members.Registered[target] = nodefilter.HealthUnknown
	}
	startingTime := registrationTime + time.Duration(check.Interval*check.Healthy)*time.Second
	for target, at := range members.ChangedAt {
		if !members.Has(target) {
			members.Draining.Insert(target)
		} else if now.Sub(at) < startingTime {
			members.Registered[target] = nodefilter.MaybeStarting
		}
	}
	return members
}
