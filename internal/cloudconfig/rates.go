package cloudconfig

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

type rateLimitsSection struct {
	ELBAccount, ELBCreate, ELBRegistration, ELBWrite, ELBRead string
	EC2Read, EC2Write, EC2Tags                                string
}

func (r rateLimitsSection) applyTo(rates *awsapi.Rates, in section) {
	set(in, "ELBAccount", r.ELBAccount, rate, &rates.ELBAccount)
	set(in, "ELBCreate", r.ELBCreate, rate, &rates.ELBCreate)
	set(in, "ELBRegistration", r.ELBRegistration, rate, &rates.ELBRegistration)
	set(in, "ELBWrite", r.ELBWrite, rate, &rates.ELBWrite)
	set(in, "ELBRead", r.ELBRead, rate, &rates.ELBRead)
	set(in, "EC2Read", r.EC2Read, rate, &rates.EC2Read)
	set(in, "EC2Write", r.EC2Write, rate, &rates.EC2Write)
	set(in, "EC2Tags", r.EC2Tags, rate, &rates.EC2Tags)
}

// rate reads "4 burst 20". A comma between the numbers could be a decimal one.
func rate(text string) (awsapi.Rate, error) {
	words := strings.Fields(strings.ToLower(text))
	if len(words) == 3 && words[1] == "burst" {
		perSecond, rateErr := strconv.ParseFloat(strings.TrimSuffix(words[0], "/s"), 64)
		burst, burstErr := between(1, math.MaxInt32)(words[2])
		if rateErr == nil && burstErr == nil && perSecond >= 0.001 && perSecond <= math.MaxInt32 {
			return awsapi.Rate{PerSecond: perSecond, Burst: burst}, nil
		}
	}
	return awsapi.Rate{}, errors.New("must be calls a second and a bucket size, both above 0, as in 0.5 burst 20")
}
