package cloudconfig

import (
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

func TestRateLimits(t *testing.T) {
	config, _, err := Read(
		strings.NewReader("[ratelimits]\nELBRegistration = 8 burst 40\nelbcreate = 0.5/s  Burst 10\n"))
	want := awsapi.PublishedRates()
	want.ELBRegistration, want.ELBCreate = awsapi.Rate{PerSecond: 8, Burst: 40}, awsapi.Rate{PerSecond: 0.5, Burst: 10}
	if err != nil || config.Access.Rates != want {
		t.Errorf("got %+v, %v; want %+v", config.Access.Rates, err, want)
	}
	for _, value := range []string{"4", "4,20", "0 burst 1", "NaN burst 1", "4 burst 0"} {
		_, _, err := Read(strings.NewReader("[RateLimits]\nEC2Read = " + value))
		if err == nil || !strings.Contains(err.Error(), "[RateLimits] EC2Read") {
			t.Errorf("%q: got %v, want the key named", value, err)
		}
	}
}
