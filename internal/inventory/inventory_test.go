package inventory

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

type rig struct {
	*testing.T
	*fake.ClusterFixture
	inv     *Inventory
	changes atomic.Int32
}

// inBubble runs a test in simulated time: sleeping costs nothing.
func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, ClusterFixture: fake.NewCluster(clock.RealClock{})}
		r.inv = New(r.Clients().Read.EC2, r.Cluster, clock.RealClock{})
		r.inv.Subscribe(func() {
			r.inv.Lookup("i-1") // Deadlocks if subscribers run under the lock.
			r.changes.Add(1)
		})
		test(r)
	})
}

func (r *rig) launch(count int) (ids []string) {
	for range count {
		ids = append(ids, r.AddInstance(r.Zones[0]).ID)
	}
	return ids
}

func (r *rig) learn(ids ...string) {
	if err := r.inv.Learn(r.Context(), ids); err != nil {
		r.Errorf("Learn: %v", err)
	}
}

func (r *rig) wantCalls(want int) {
	r.Helper()
	if got := len(r.Calls()); got != want {
		r.Errorf("made %d calls, want %d", got, want)
	}
	r.ResetCalls()
}

func (r *rig) wantState(want ec2types.InstanceStateName, ids ...string) {
	r.Helper()
	for _, id := range ids {
		if got, known := r.inv.Lookup(id); !known || got.State != want {
			r.Fatalf("%s is %+v, want %s", id, got, want)
		}
	}
}

// delayFirstAnswer lets the first call read the account at once, and answer late.
func (r *rig) delayFirstAnswer(delay time.Duration) {
	var calls atomic.Int32
	r.Intercept(func(_ context.Context, _ fake.Call, proceed func() error) error {
		if calls.Add(1) == 1 {
			defer time.Sleep(delay)
		}
		return proceed()
	})
}

func TestLearnChunksPagesAndThenAsksNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		ids := r.launch(450)
		r.Configure(func(s *fake.Settings) { s.PageSize = 100 })
		r.learn(ids...)
		r.wantState("running", ids...)
		r.wantCalls(5)
		time.Sleep(time.Hour)
		r.learn(ids...)
		r.learn()
		r.wantCalls(0)
	})
}

func TestLearnBacksOffFromASecondToAMinute(t *testing.T) {
	inBubble(t, func(r *rig) {
		var askedAt []int
		for second := range 190 {
			r.learn("i-unknown")
			// The second call of each pair asks for managed instances too.
			if len(r.Calls()) > 2*len(askedAt) {
				askedAt = append(askedAt, second)
			}
			time.Sleep(time.Second)
		}
		if diff := cmp.Diff([]int{0, 1, 3, 7, 15, 31, 63, 123, 183}, askedAt); diff != "" {
			r.Error(diff)
		}
	})
}

func TestBadAnswersEraseNothing(t *testing.T) {
	var pages atomic.Int32
	for name, tc := range map[string]struct {
		fault fake.Interceptor
		fails bool
	}{
		"failed": {fake.LoseAnswer, true},
		"hung":   {fake.Hang, true},
		"empty":  {fake.AnswerEmpty, false},
		"second page fails": {func(_ context.Context, _ fake.Call, proceed func() error) error {
			if pages.Add(1) > 1 {
				return fake.APIError("Unavailable")
			}
			return proceed()
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(r *rig) {
				ids := r.launch(10)
				r.learn(ids...)
				r.Configure(func(s *fake.Settings) { s.PageSize = 5 })
				r.Intercept(tc.fault)
				if err := r.inv.Refresh(r.Context(), ids); (err != nil) != tc.fails {
					r.Errorf("Refresh: %v", err)
				}
				r.wantState("running", ids...)
			})
		})
	}
}

func TestSubscribersHearOnlyWhatTargetingReads(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(*fake.Instance)
		want int32
	}{
		"nothing": {func(*fake.Instance) {}, 1},
		"address": {func(in *fake.Instance) { in.PublicIP = "192.0.2.1" }, 1},
		"state":   {func(in *fake.Instance) { in.State = "stopping" }, 2},
		"tag":     {func(in *fake.Instance) { in.Tags["k8s.io/role/master"] = "1" }, 2},
		"groups":  {func(in *fake.Instance) { in.SecurityGroupIDs = nil }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(r *rig) {
				ids := r.launch(1)
				r.learn(ids...)
				r.EditInstance(ids[0], tc.edit)
				if err := r.inv.Refresh(r.Context(), ids); err != nil || r.changes.Load() != tc.want {
					r.Errorf("heard %d changes, want %d; error %v", r.changes.Load(), tc.want, err)
				}
			})
		})
	}
}

func TestCallersDuringACallShareTheNext(t *testing.T) {
	inBubble(t, func(r *rig) {
		ids := r.launch(50)
		r.delayFirstAnswer(time.Second)
		var callers sync.WaitGroup
		for _, id := range append(ids, ids[0]) {
			callers.Go(func() {
				r.learn(id)
				if _, known := r.inv.Lookup(id); !known {
					r.Errorf("Learn returned before %s was read", id)
				}
			})
			synctest.Wait()
		}
		callers.Wait()
		r.wantCalls(2)
	})
}

func TestACallerThatGivesUpDoesNotEndTheRead(t *testing.T) {
	inBubble(t, func(r *rig) {
		ids := r.launch(1)
		r.Intercept(func(ctx context.Context, _ fake.Call, proceed func() error) error {
			time.Sleep(time.Second)
			return errors.Join(ctx.Err(), proceed())
		})
		ctx, cancel := context.WithTimeout(r.Context(), time.Millisecond)
		defer cancel()
		if err := r.inv.Learn(ctx, ids); !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("Learn: %v", err)
		}
		time.Sleep(time.Second)
		r.wantState("running", ids...)
	})
}

func TestASlowCallNeitherHoldsNorUndoesLaterOnes(t *testing.T) {
	inBubble(t, func(r *rig) {
		ids := r.launch(1)
		r.delayFirstAnswer(time.Minute)
		go r.learn(ids...)
		synctest.Wait()
		r.SetInstanceState(ids[0], "stopped")
		start := time.Now()
		r.learn(ids...)
		if waited := time.Since(start); waited != 2*time.Second {
			r.Errorf("waited %v of simulated time", waited)
		}
		time.Sleep(time.Minute)
		r.wantState("stopped", ids...)
	})
}

func TestRunRetriesRefreshesAndForgets(t *testing.T) {
	inBubble(t, func(r *rig) {
		steady, departed := r.launch(300), r.launch(1)[0]
		late := r.AddInstance(r.Zones[0], func(in *fake.Instance) { in.State, in.Tags = "pending", nil }).ID
		r.learn(departed)
		go r.inv.Run(r.Context(), func() []string { return slices.Concat(steady, []string{late}) })
		synctest.Wait()
		r.wantState("pending", late)

		r.SetInstanceState(late, "running")
		time.Sleep(1500 * time.Millisecond)
		r.wantState("running", late)
		r.EditInstance(late, func(in *fake.Instance) { in.Tags = awsapi.Tags{r.Cluster.TagKey(): "owned"} })
		time.Sleep(2 * time.Second)
		if got, _ := r.inv.Lookup(late); !r.Cluster.Includes(got.Tags) {
			r.Error("a late cluster tag was not picked up")
		}

		r.ResetCalls()
		r.SetInstanceState(steady[0], "stopped")
		time.Sleep(refreshInterval - 3*time.Second)
		r.wantCalls(2)
		r.wantState("stopped", steady[0])
		if _, known := r.inv.Lookup(departed); known {
			r.Error("an instance that is no Node's is still known")
		}
	})
}

func TestInterfacesHaveAStableOrder(t *testing.T) {
	eni := func(
		device int32, status ec2types.NetworkInterfaceStatus, secondary, primary string,
	) ec2types.InstanceNetworkInterface {
		return ec2types.InstanceNetworkInterface{
			Status: status, Attachment: &ec2types.InstanceNetworkInterfaceAttachment{DeviceIndex: &device},
			PrivateIpAddresses: []ec2types.InstancePrivateIpAddress{
				{PrivateIpAddress: &secondary}, {PrivateIpAddress: &primary, Primary: new(true)},
			},
		}
	}
	got := compact(&ec2types.Instance{NetworkInterfaces: []ec2types.InstanceNetworkInterface{
		eni(2, "in-use", "10.0.2.9", "10.0.2.1"), {}, eni(1, "detaching", "10.0.1.9", "10.0.1.1"),
		eni(0, "in-use", "10.0.0.9", "10.0.0.1"),
	}})
	want := []Interface{{IPv4: []string{"10.0.0.1", "10.0.0.9"}}, {IPv4: []string{"10.0.2.1", "10.0.2.9"}}}
	if diff := cmp.Diff(want, got.Interfaces); diff != "" {
		t.Error(diff)
	}
}
