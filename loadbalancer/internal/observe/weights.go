package observe

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// mayHaveWeights spares the other NLBs the reads in this file.
func (r Request) mayHaveWeights() bool {
	return r.Asked.MentionsWeights() || r.Hints.Settings.Has(record.Weights)
}

// readWeighted tells whose each target group in use is. That a weighted listener names one does not make it ours.
func (r Reader) readWeighted(ctx context.Context, found *described) error {
	listeners, err := r.Network.listListeners(ctx, found.ARN)
	if err := errors.Join(err, r.readGroupTags(ctx, found.TargetGroups)); err != nil {
		return err
	}
	id, needProof := r.idOf(*found), sets.New[string]()
	for _, listener := range nlb.DescribeListeners(listeners, found.TargetGroups) {
		if len(listener.Forwarding.Groups) > 1 {
			needProof.Insert(listener.Forwarding.Ours().Names()...)
		}
	}
	found.TargetGroups = slices.DeleteFunc(found.TargetGroups, func(group targets.TargetGroup) bool {
		group.InUse = id.MayHaveNamed(group.Name) && !needProof.Has(group.Name)
		return !id.OwnsGroup(group, r.Asked, r.Hints)
	})
	found.Weighted = map[int32][]string{}
	for port, listener := range nlb.DescribeListeners(listeners, found.TargetGroups) {
		if len(listener.Forwarding.Groups) > 1 {
			found.Weighted[port] = listener.Forwarding.Serving()
		}
	}
	return nil
}
