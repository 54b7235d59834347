package awsapi

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// Rate is one of AWS's token buckets.
type Rate struct {
	PerSecond float64
	Burst     int
}

// Rates are the account's request limits. Each ELB API has its own set of the
// ELB buckets, and EC2 has a bucket for each action.
type Rates struct {
	// ELBAccount is paid by every ELB call, on top of its own bucket.
	ELBAccount, ELBCreate, ELBRegistration, ELBWrite, ELBRead Rate
	EC2Read, EC2Write, EC2Tags                                Rate
}

// PublishedRates returns the limits of an account that has not had them raised.
func PublishedRates() Rates {
	return Rates{
		ELBAccount:      Rate{10, 40},
		ELBCreate:       Rate{0.2, 10},
		ELBRegistration: Rate{4, 20},
		ELBWrite:        Rate{3, 20},
		ELBRead:         Rate{50, 200},
		EC2Read:         Rate{20, 100},
		EC2Write:        Rate{5, 50},
		EC2Tags:         Rate{10, 100},
	}
}

type bucketName struct{ service, category string }

const (
	accountCategory      = "account"
	registrationCategory = "registration"
)

var resourceIntensive = []string{
	"CreateLoadBalancer", "SetSubnets", "AttachLoadBalancerToSubnets", "DetachLoadBalancerFromSubnets",
}

// bucketsOf returns the buckets that a call is paid from.
func (r Rates) bucketsOf(service, operation string) map[bucketName]Rate {
	reads := strings.HasPrefix(operation, "Describe")
	if service == ec2.ServiceID {
		limit := r.EC2Write
		if reads {
			limit = r.EC2Read
		} else if strings.HasSuffix(operation, "Tags") {
			limit = r.EC2Tags
		}
		return map[bucketName]Rate{{service, operation}: limit}
	}
	category, limit := "write", r.ELBWrite
	switch {
	case reads:
		category, limit = "read", r.ELBRead
	case isRegistration(operation):
		category, limit = registrationCategory, r.ELBRegistration
	case slices.Contains(resourceIntensive, operation):
		category, limit = "create", r.ELBCreate
	}
	return map[bucketName]Rate{{service, accountCategory}: r.ELBAccount, {service, category}: limit}
}

func isRegistration(operation string) bool {
	return strings.HasPrefix(operation, "Register") || strings.HasPrefix(operation, "Deregister")
}
