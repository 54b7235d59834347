package inventory

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// answer is the outcome of one call, with all its pages.
type answer struct {
	call      uint64
	asked     []string
	instances []*Instance
	err       error
}

// A keeper stores an answer. It runs under the lock, and reports a change.
type keeper func(answer, time.Time) bool

// describe asks by filter because a list of IDs fails whole for one unknown ID.
func (inv *Inventory) describe(ctx context.Context, filter string, values []string, keep keeper) {
	inv.ask(ctx, slices.Collect(slices.Chunk(values, maxFilterValues)), keep,
		func(chunk []string) ([]*Instance, error) {
			return Describe(ctx, inv.ec2, awsapi.Filter(filter, chunk...))
		})
}

func (inv *Inventory) ask(
	ctx context.Context, chunks [][]string, keep keeper, read func(chunk []string) ([]*Instance, error),
) {
	// Every chunk runs even past the deadline, so that each records its failure.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), parallelCalls, len(chunks), func(i int) {
		got := answer{call: inv.calls.Add(1), asked: chunks[i]}
		got.instances, got.err = read(got.asked)
		inv.mu.Lock()
		changed := keep(got, inv.clock.Now())
		inv.mu.Unlock()
		if changed {
			inv.notify()
		}
	})
}

// Describe returns the instances that a filter names by ID or by private address, bypassing any inventory.
// With an error, it may still return some.
func Describe(ctx context.Context, reader awsapi.EC2Reader, filter ec2types.Filter) ([]*Instance, error) {
	found, err := List(ctx, reader, filter)
	filter.Values = slices.DeleteFunc(slices.Clone(filter.Values), func(value string) bool {
		return slices.ContainsFunc(found, func(one *Instance) bool { return one.ID == value || one.PrivateIP == value })
	})
	if err != nil || len(filter.Values) == 0 {
		return found, err
	}
	// An account can hide the instances that an AWS service manages, and a hidden one would pass for gone.
	query := queryFor(filter)
	query.IncludeManagedResources = aws.Bool(true)
	hidden, err := list(ctx, reader, query)
	return append(found, hidden...), awsapi.Ignore(awsapi.IsUnknownParameter, err)
}

// List returns the instances that match a filter, without those that the account hides.
func List(ctx context.Context, reader awsapi.EC2Reader, filter ec2types.Filter) ([]*Instance, error) {
	return list(ctx, reader, queryFor(filter))
}

func queryFor(filter ec2types.Filter) *ec2.DescribeInstancesInput {
	return &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{filter}, MaxResults: aws.Int32(pageSize)}
}

func list(ctx context.Context, reader awsapi.EC2Reader, query *ec2.DescribeInstancesInput) ([]*Instance, error) {
	pages := ec2.NewDescribeInstancesPaginator(reader, query)
	instances, err := awsapi.Collect(ctx, pages, func(page *ec2.DescribeInstancesOutput) []*Instance {
		onPage := []*Instance{}
		for _, reservation := range page.Reservations {
			for i := range reservation.Instances {
				onPage = append(onPage, compact(&reservation.Instances[i]))
			}
		}
		return onPage
	})
	if err != nil {
		return nil, fmt.Errorf("reading instances: %w", err)
	}
	return instances, nil
}

func (inv *Inventory) readIDs(ctx context.Context, ids []string) {
	inv.describe(ctx, "instance-id", ids, inv.storeAll)
	// While a zone is disrupted, EC2 answers only calls that name instances in other zones.
	// That is when new nodes matter most. A random few are tried, so that none starves.
	awaited := inv.where(ids, func(r record, _ time.Time) bool { return !r.running() && awsapi.IsOutage(r.err) })
	rand.Shuffle(len(awaited), func(i, j int) { awaited[i], awaited[j] = awaited[j], awaited[i] })
	inv.ask(ctx, slices.Collect(slices.Chunk(awaited[:min(len(awaited), maxSingleReads)], 1)), inv.storeAll,
		func(id []string) ([]*Instance, error) {
			return list(ctx, inv.ec2, &ec2.DescribeInstancesInput{InstanceIds: id})
		})
}

func (inv *Inventory) storeAll(got answer, now time.Time) (changed bool) {
	shown := make(map[string]*Instance, len(got.instances))
	for _, instance := range got.instances {
		shown[instance.ID] = instance
	}
	for _, id := range got.asked {
		changed = inv.store(id, shown[id], got, now) || changed
	}
	return changed
}

// store records what an answer said of one instance. The caller holds the lock.
func (inv *Inventory) store(id string, shown *Instance, got answer, now time.Time) (changed bool) {
	old := inv.records[id]
	if got.call < old.call && (shown == nil || old.instance != nil) {
		return false
	}
	updated := old.after(got.call, shown, got.err, now)
	switch {
	case inv.settled(updated):
		inv.backoff.Reset(id)
		updated.retryAt = time.Time{}
	case updated.mayRetry(now):
		// A read that came early, for another reason, does not put the next retry off.
		inv.backoff.Next(id, now)
		updated.retryAt = now.Add(inv.backoff.Get(id))
	}
	inv.records[id] = updated
	return shown != nil && (old.instance == nil || !sameForTargeting(old.instance, shown))
}

// settled reports that nothing about the instance is awaited. Tags can show later than their instance.
func (inv *Inventory) settled(r record) bool {
	return r.confirmed() && inv.cluster.Includes(r.instance.Tags)
}
