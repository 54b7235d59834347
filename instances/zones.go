package instances

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const (
	zoneIDLabel = "topology.k8s.aws/zone-id"
	// zoneRetry keeps a crowd of waiting Nodes from each repeating a failed call.
	zoneRetry = time.Second
)

// zoneIDs maps zone names to IDs, which never change within an account.
type zoneIDs struct {
	ec2   awsapi.EC2Reader
	clock clock.PassiveClock
	known sync.Map

	// reading is held for the length of a call, so that callers share it.
	reading sync.Mutex
	limiter *rate.Limiter
	err     error
}

func newZoneIDs(ec2 awsapi.EC2Reader, clock clock.PassiveClock) *zoneIDs {
	return &zoneIDs{ec2: ec2, clock: clock, limiter: rate.NewLimiter(rate.Every(zoneRetry), 1)}
}

func (z *zoneIDs) of(ctx context.Context, zone string) (string, error) {
	if id, ok := z.lookup(zone); ok {
		return id, nil
	}
	z.reading.Lock()
	defer z.reading.Unlock()
	if _, ok := z.lookup(zone); !ok && z.limiter.AllowN(z.clock.Now(), 1) {
		z.err = z.read(ctx)
	}
	if id, ok := z.lookup(zone); ok {
		return id, nil
	}
	if z.err != nil {
		return "", fmt.Errorf("reading the ID of zone %s: %w", zone, z.err)
	}
	return "", fmt.Errorf("EC2 does not list the zone %q", zone)
}

func (z *zoneIDs) lookup(zone string) (string, bool) {
	stored, _ := z.known.Load(zone)
	id, ok := stored.(string)
	return id, ok
}

func (z *zoneIDs) read(ctx context.Context) error {
	answer, err := z.ec2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return err
	}
	for _, zone := range answer.AvailabilityZones {
		z.known.Store(aws.ToString(zone.ZoneName), aws.ToString(zone.ZoneId))
	}
	return nil
}
