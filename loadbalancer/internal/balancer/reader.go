package balancer

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Reader reads AWS, and gets by without the permissions that the incumbent's IAM policy lacks.
type Reader struct {
	awsapi.Readers
	denials *denials
}

// TagReadBatch is the most resources that one DescribeTags call takes.
const TagReadBatch = 20

// PageSize returns ELB's largest for a listing of the whole region, and none
// otherwise: ELB refuses a page size beside a load balancer's name.
func PageSize(wholeRegion bool) *int32 {
	if wholeRegion {
		return new(int32(400))
	}
	return nil
}

// askAgainAfter is how soon a newly granted permission is noticed.
const askAgainAfter = 10 * time.Minute

type denials struct {
	clock clock.PassiveClock
	mu    sync.Mutex
	at    map[string]time.Time
}

// NewReader returns a Reader that has been denied nothing yet.
func NewReader(readers awsapi.Readers, clock clock.PassiveClock) Reader {
	return Reader{readers, &denials{clock: clock, at: map[string]time.Time{}}}
}

// IfAllowed makes an ELB read unless it was lately denied. A denial is logged once, and is no error.
func (r Reader) IfAllowed(operation, neededFor string, read func() error) (allowed bool, err error) {
	d := r.denials
	d.mu.Lock()
	at, denied := d.at[operation]
	d.mu.Unlock()
	if denied && d.clock.Since(at) < askAgainAfter {
		return false, nil
	}
	if err := read(); !awsapi.IsDenied(err) {
		return true, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, said := d.at[operation]; !said {
		klog.InfoS("Going on without an IAM permission", "action", "elasticloadbalancing:"+operation, "neededFor", neededFor)
	}
	d.at[operation] = d.clock.Now()
	return false, nil
}

// Now returns the time by the Reader's clock.
func (r Reader) Now() time.Time { return r.denials.clock.Now() }

// IfTagsAllowed is IfAllowed for DescribeTags.
func (r Reader) IfTagsAllowed(read func() error) error {
	_, err := r.IfAllowed("DescribeTags", "checking whose a load balancer is, and repairing its tags", read)
	return err
}

// CheckOwner returns a ForeignError if a load balancer found by name is tagged for
// another cluster, as far as IAM lets that be seen. tags is nil unless already read.
func (r Reader) CheckOwner(ctx context.Context, id spec.Identity, state State, tags awsapi.Tags) (err error) {
	facts := state.Facts()
	if facts.Tags = tags; facts.Exists && tags == nil {
		err = r.IfTagsAllowed(func() (err error) {
			facts.Tags, err = state.ReadTags(ctx, r.Readers)
			return err
		})
	}
	if id.Cluster.IsForeign(facts.Tags) {
		return ForeignError{id.Name, "is tagged for another cluster"}
	}
	return err
}
