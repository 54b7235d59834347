package observe

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// search says how to look for a load balancer.
type search struct {
	// listed takes the listings shared at start-up instead of asking by name.
	listed bool
	// unusedGroups also finds target groups without a listener. Proving whose one is takes time.
	unusedGroups bool
}

func (o *Observer) maxAge(look search) time.Duration {
	if look.listed {
		return o.Takeover.listingMaxAge()
	}
	return readNow
}

// described is a load balancer without its members, and AWS's whole answer about it.
type described struct {
	balancer.LoadBalancer
	classic clb.Description
	network nlb.Description
	// listedGroups is the region's target groups, if groupsAreListed.
	listedGroups    []nlb.GroupDescription
	groupsAreListed bool
	otherNames      sets.Set[string]
}

// Find returns the load balancer that exists, of either kind, and remembers nothing.
func (r Reader) Find(ctx context.Context) (balancer.LoadBalancer, error) {
	found, err := r.locate(ctx, search{})
	return found.LoadBalancer, err
}

// locate returns the load balancer that exists, of either kind, or else the absence of the wanted one.
func (r Reader) locate(ctx context.Context, look search) (described, error) {
	first, second := r.kindsInOrder()
	found, err := r.find(ctx, first, look)
	if err != nil || found.Exists {
		return found, err
	}
	if look.listed {
		// The Service has had a load balancer, so a listing that lacks it is not taken at its word.
		return r.locate(ctx, search{unusedGroups: look.unusedGroups})
	}
	if !r.Memory.id.Class.Has(second) {
		return found, nil
	}
	if other, err := r.findOtherKind(ctx, second); err != nil || other.Exists {
		return other, err
	}
	return found, nil
}

// otherKindPatience is how long a creation waits for an API that it does not need.
const otherKindPatience = 2 * time.Second

// findOtherKind looks for a load balancer from before an edit of the Service's type. If there is no sign of one,
// an outage of that kind's API holds nothing up: should there be one after all, the deletion finds it.
func (r Reader) findOtherKind(ctx context.Context, kind spec.Kind) (described, error) {
	kinds := r.Hints.Kinds
	if kinds.Has(string(kind)) || (len(kinds) == 0 && r.Hostname != "") {
		return r.find(ctx, kind, search{})
	}
	brief, cancel := context.WithTimeout(ctx, otherKindPatience)
	defer cancel()
	other, err := r.find(brief, kind, search{})
	if other.Exists {
		return other, err
	}
	return other, ctx.Err()
}

func (r Reader) find(
	ctx context.Context, kind spec.Kind, look search,
) (found described, err error) {
	if kind == spec.Classic {
		found, err = r.findClassic(ctx, look)
	} else {
		found, err = r.findNetwork(ctx, look)
	}
	if err == nil && found.Exists && found.Tags == nil {
		err = r.checkOwnerWithoutTags(ctx, found)
	}
	return found, err
}

// Listing is the load balancers of one kind.
type Listing[Description any] struct {
	All []Description
	// Tags are by name, for those in the cluster's VPC. It is nil if IAM does not allow reading them.
	Tags map[string]awsapi.Tags
}

// pageSize returns ELB's largest for a listing of the whole region, and none
// otherwise: ELB refuses a page size beside a load balancer's name.
func pageSize(wholeRegion bool) *int32 {
	if wholeRegion {
		return new(int32(400))
	}
	return nil
}

// tagReadBatch is the most resources that one DescribeTags call takes.
const tagReadBatch = 20

// readTags returns tags by the resources' IDs, or nil if IAM does not allow reading them.
func (p *Permissions) readTags(
	ids []string, askedByName bool, read func(batch []string, into map[string]awsapi.Tags) error,
) (map[string]awsapi.Tags, error) {
	byID := map[string]awsapi.Tags{}
	const purpose = "checking whose a load balancer is, and repairing its tags"
	allowed, err := p.ifAllowed(describeTags, purpose, func() error {
		for batch := range slices.Chunk(ids, tagReadBatch) {
			err := read(batch, byID)
			if awsapi.IsNotFound(err) && !askedByName {
				err = readEach(batch, byID, read)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if !allowed || err != nil {
		return nil, err
	}
	return byID, nil
}

// readEach is for a batch that ELB has refused whole, as someone has just made or deleted one of its resources.
// That one counts as having no tags.
func readEach(batch []string, into map[string]awsapi.Tags, read func([]string, map[string]awsapi.Tags) error) error {
	for _, id := range batch {
		into[id] = awsapi.Tags{}
		if err := awsapi.Ignore(awsapi.IsNotFound, read([]string{id}, into)); err != nil {
			return err
		}
	}
	return nil
}
