package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// BatchSize is what the AWS Load Balancer Controller sends; ELB documents no limit.
const BatchSize = 200

var errNoneRegistered = errors.New("ELB refused every new target")

// register adds as many of the targets as ELB will take.
func (w *writer) register(ctx context.Context, change targets.Change) error {
	for batch := range slices.Chunk(change.Missing(), BatchSize) {
		if err := w.registerBatch(ctx, change, batch); err != nil {
			return err
		}
	}
	members := w.Memory.Members(change.Group())
	hasLeft := func(target targets.Target) bool { return !members.Has(target) }
	leaving := len(slices.DeleteFunc(slices.Clone(change.Surplus()), hasLeft))
	if leaving > 0 && leaving == len(members.Registered) {
		// The last targets wait for this step, and must not go yet.
		return errNoneRegistered
	}
	return nil
}

// registerBatch finds out what ELB will take of a batch that it accepts or refuses whole.
func (w *writer) registerBatch(ctx context.Context, change targets.Change, batch []targets.Target) error {
	batch, full := w.withoutRejected(batch)
	if len(batch) == 0 || full {
		return nil
	}
	group := change.Group()
	err := w.sendRegister(ctx, change, batch)
	switch {
	case err == nil:
		w.Memory.Registered(group, batch)
		return nil
	case !awsapi.IsTargetQuota(err):
		if !w.maySearch(err) {
			return err
		}
		if w.rejectNamed(batch, err) {
			return w.registerBatch(ctx, change, batch)
		}
	case slices.ContainsFunc(change.Surplus(), w.Memory.Members(group).Has):
		if err := w.deregister(ctx, change); err != nil {
			return err
		}
		return w.registerBatch(ctx, change, batch)
	case len(batch) == 1:
		w.mu.Lock()
		defer w.mu.Unlock()
		w.full = true
		return nil
	}
	half := len(batch) / 2
	if err := w.registerBatch(ctx, change, batch[:half]); err != nil {
		return err
	}
	return w.registerBatch(ctx, change, batch[half:])
}

// maxSearchCalls finds a few bad targets in a batch, and bounds what an error costs that is about none of them.
const maxSearchCalls = 32

// maySearch reports whether to look for the targets that have made a batch fail.
func (w *writer) maySearch(err error) bool {
	return awsapi.IsInvalidTarget(err) || (awsapi.MayBeOneTarget(err) && w.searchCalls.Add(1) <= maxSearchCalls)
}

// withoutRejected also reports whether ELB has said that the load balancer is full.
func (w *writer) withoutRejected(batch []targets.Target) (_ []targets.Target, full bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(batch), func(t targets.Target) bool { return w.rejected[t.ID] != "" }), w.full
}

// rejectNamed notes the instances that the error blames, and reports whether it blames any.
func (w *writer) rejectNamed(batch []targets.Target, err error) (blamed bool) {
	apiErr, _ := errors.AsType[smithy.APIError](err)
	separates := func(r rune) bool { return strings.ContainsRune(` ,;'"[]()`, r) }
	description := sets.New[string]()
	for word := range strings.FieldsFuncSeq(apiErr.ErrorMessage(), separates) {
		// Addresses have dots and colons inside.
		description.Insert(strings.TrimRight(word, ".:"))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, target := range batch {
		if len(batch) == 1 || description.Has(target.ID) {
			w.rejected[target.ID] = apiErr.ErrorCode() + ": " + apiErr.ErrorMessage()
			blamed = true
		}
	}
	return blamed
}

// deregister leaves out those that a registration has removed to make room.
func (w *writer) deregister(ctx context.Context, change targets.Change) error {
	members := w.Memory.Members(change.Group())
	hasLeft := func(target targets.Target) bool { return !members.Has(target) }
	surplus := slices.DeleteFunc(slices.Clone(change.Surplus()), hasLeft)
	for batch := range slices.Chunk(surplus, BatchSize) {
		if err := w.deregisterBatch(ctx, change, batch); err != nil {
			return err
		}
	}
	return nil
}

// deregisterBatch removes as many as ELB will let go, and returns why any stay.
func (w *writer) deregisterBatch(ctx context.Context, change targets.Change, batch []targets.Target) error {
	err := w.sendDeregister(ctx, change, batch)
	if err == nil {
		w.Memory.Deregistered(change.Group(), batch)
	}
	if err == nil || len(batch) == 1 || !w.maySearch(err) {
		return err
	}
	half := len(batch) / 2
	return cmp.Or(w.deregisterBatch(ctx, change, batch[:half]), w.deregisterBatch(ctx, change, batch[half:]))
}

func (w *writer) sendRegister(ctx context.Context, change targets.Change, batch []targets.Target) error {
	group := change.Group()
	if group.IsClassic {
		input := elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &group.Name, Instances: instances(batch)}
		return send(ctx, w.AWS.ELB.RegisterInstancesWithLoadBalancer, input)
	}
	input := elbv2.RegisterTargetsInput{TargetGroupArn: &group.ARN, Targets: descriptions(change, batch)}
	return send(ctx, w.AWS.ELBV2.RegisterTargets, input)
}

func (w *writer) sendDeregister(ctx context.Context, change targets.Change, batch []targets.Target) error {
	group := change.Group()
	if group.IsClassic {
		input := elb.DeregisterInstancesFromLoadBalancerInput{
			LoadBalancerName: &group.Name, Instances: instances(batch),
		}
		return send(ctx, w.AWS.ELB.DeregisterInstancesFromLoadBalancer, input)
	}
	input := elbv2.DeregisterTargetsInput{TargetGroupArn: &group.ARN, Targets: descriptions(change, batch)}
	return send(ctx, w.AWS.ELBV2.DeregisterTargets, input)
}

func instances(batch []targets.Target) []elbtypes.Instance {
	list := make([]elbtypes.Instance, len(batch))
	for i, target := range batch {
		list[i] = elbtypes.Instance{InstanceId: &target.ID}
	}
	return list
}

func descriptions(change targets.Change, batch []targets.Target) []elbv2types.TargetDescription {
	list := make([]elbv2types.TargetDescription, len(batch))
	for i, target := range batch {
		list[i] = elbv2types.TargetDescription{Id: &target.ID, Port: &target.Port}
		if change.IsOutsideVPC(target) {
			list[i].AvailabilityZone = new("all")
		}
	}
	return list
}
