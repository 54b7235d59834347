package instances

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/time/rate"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

const (
	networkLayerLabel = "topology.k8s.aws/network-node-layer-"

	// EC2 takes one DescribeInstanceTopology a second. It answers for 20 instances in a
	// page, and takes no page size beside IDs, so a larger batch would be several calls.
	topologyInterval = time.Second
	topologyBatch    = 20
	// topologyTimeout bounds what a slow or throttled call costs the Nodes that share it.
	topologyTimeout = 2 * time.Second
	// topologyPause is how long after a failure only the types that need labels ask.
	topologyPause = time.Minute
	// An instance's answer is needed until its Node is initialised; a type's or the account's holds for long.
	placementLifetime = time.Minute
	absenceLifetime   = 24 * time.Hour
)

var (
	defaultTopologyTypes = regexp.MustCompile(`^(hpc|trn|p)[0-9]+[a-z]*(-[a-z0-9]+)?(\.[0-9a-z]*)$`)
	// likelyTopologyTypes are the families in which some types have a topology.
	likelyTopologyTypes = regexp.MustCompile(`^(hpc|trn|p|g)[0-9]`)
)

// topology finds the network nodes above instances.
type topology struct {
	ec2   awsapi.EC2Reader
	clock clock.Clock
	// required matches the types whose Nodes stay uninitialised while the call fails.
	required *regexp.Regexp

	// reading is held for the length of a call, so that callers share it.
	reading sync.Mutex
	limiter *rate.Limiter

	mu sync.Mutex
	// placements holds a placement by instance ID, and typesWithout the types that have none.
	placements, typesWithout      *utilcache.Expiring
	typesWith                     map[string]bool
	unavailableUntil, pausedUntil time.Time
}

type placement struct {
	networkNodes []string
	err          error
}

func newTopology(ec2 awsapi.EC2Reader, clock clock.Clock, required *regexp.Regexp) *topology {
	return &topology{
		ec2: ec2, clock: clock, required: required,
		limiter: rate.NewLimiter(rate.Every(topologyInterval), 1), typesWith: map[string]bool{},
		placements: utilcache.NewExpiringWithClock(clock), typesWithout: utilcache.NewExpiringWithClock(clock),
	}
}

// labels asks for the peers in the same call. An ordinary instance never waits for the rate limit.
func (t *topology) labels(
	ctx context.Context, instance *inventory.Instance, peers func() []*inventory.Instance,
) (map[string]string, error) {
	for ctx.Err() == nil {
		if found, known := t.lookup(instance); known {
			return found.labels(), found.err
		}
		if wait := t.readIfDue(ctx, instance, peers); wait > 0 {
			if !t.worthWaiting(instance) {
				return nil, nil
			}
			t.clock.Sleep(wait)
		}
	}
	return nil, ctx.Err()
}

func (p placement) labels() map[string]string {
	labels := map[string]string{}
	for i, networkNode := range p.networkNodes {
		labels[networkLayerLabel+strconv.Itoa(i+1)] = networkNode
	}
	return labels
}

func (t *topology) lookup(instance *inventory.Instance) (found placement, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	if cached, known := t.placements.Get(instance.ID); known {
		return cached.(placement), true
	}
	_, hasNone := t.typesWithout.Get(instance.Type)
	skipped := now.Before(t.pausedUntil) || hasNone
	return placement{}, now.Before(t.unavailableUntil) || skipped && !t.required.MatchString(instance.Type)
}

func (t *topology) isKnown(instance *inventory.Instance) bool {
	_, known := t.lookup(instance)
	return known
}

func (t *topology) worthWaiting(instance *inventory.Instance) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.typesWith[instance.Type] || t.required.MatchString(instance.Type) ||
		likelyTopologyTypes.MatchString(instance.Type)
}

// readIfDue returns how long it is until a call may be made, if one is needed and may not.
func (t *topology) readIfDue(
	ctx context.Context, instance *inventory.Instance, peers func() []*inventory.Instance,
) time.Duration {
	t.reading.Lock()
	defer t.reading.Unlock()
	if t.isKnown(instance) {
		return 0
	}
	now := t.clock.Now()
	turn := t.limiter.ReserveN(now, 1)
	if wait := turn.DelayFrom(now); wait > 0 {
		turn.CancelAt(now)
		return wait
	}
	asked := t.batch(instance, peers())
	answers, err := t.describe(ctx, asked)
	if err != nil {
		t.storeFailure(ctx, asked, err)
	} else {
		t.store(asked, answers)
	}
	return 0
}

// batch holds one instance of each ordinary type, which is enough to learn that the type has no topology.
func (t *topology) batch(first *inventory.Instance, peers []*inventory.Instance) []*inventory.Instance {
	asked := []*inventory.Instance{first}
	for _, peer := range peers {
		covered := slices.ContainsFunc(asked, func(other *inventory.Instance) bool {
			return other.ID == peer.ID || other.Type == peer.Type && !t.worthWaiting(peer)
		})
		if !covered && !t.isKnown(peer) {
			asked = append(asked, peer)
		}
		if len(asked) == topologyBatch {
			break
		}
	}
	return asked
}

func (t *topology) describe(ctx context.Context, instances []*inventory.Instance) ([]ec2types.InstanceTopology, error) {
	ctx, cancel := context.WithTimeout(ctx, topologyTimeout)
	defer cancel()
	query := &ec2.DescribeInstanceTopologyInput{}
	for _, instance := range instances {
		query.InstanceIds = append(query.InstanceIds, instance.ID)
	}
	return awsapi.Collect(ctx, ec2.NewDescribeInstanceTopologyPaginator(t.ec2, query),
		func(page *ec2.DescribeInstanceTopologyOutput) []ec2types.InstanceTopology { return page.Instances })
}

func (t *topology) store(asked []*inventory.Instance, answers []ec2types.InstanceTopology) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shown := map[string][]string{}
	for _, answer := range answers {
		shown[aws.ToString(answer.InstanceId)] = answer.NetworkNodes
		if len(answer.NetworkNodes) > 0 {
			t.typesWith[aws.ToString(answer.InstanceType)] = true
		}
	}
	for _, instance := range asked {
		t.placements.Set(instance.ID, placement{networkNodes: shown[instance.ID]}, placementLifetime)
		// Only a running instance has a topology, so no other says anything of its type.
		if !t.typesWith[instance.Type] && instance.State == ec2types.InstanceStateNameRunning {
			t.typesWithout.Set(instance.Type, struct{}{}, absenceLifetime)
		}
	}
}

func (t *topology) storeFailure(ctx context.Context, asked []*inventory.Instance, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	if awsapi.IsDenied(err) || awsapi.Code(err) == "UnsupportedOperation" {
		klog.FromContext(ctx).Info("Nodes get no network topology labels for the next 24 hours",
			"cause", awsapi.Brief(err))
		t.unavailableUntil = now.Add(absenceLifetime)
		return
	}
	klog.FromContext(ctx).Error(err, "Cannot read the network topology")
	t.pausedUntil = now.Add(topologyPause)
	for _, instance := range asked {
		if t.required.MatchString(instance.Type) {
			failed := placement{err: fmt.Errorf("reading the network topology: %w", err)}
			t.placements.Set(instance.ID, failed, topologyInterval)
		}
	}
}
