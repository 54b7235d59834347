// Package bindingcontroller serves TargetGroupBindings. It proves that each may use its target group, and publishes
// it to the targets controller.
package bindingcontroller

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/queue"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// unlisted stands for all bindings in the claims, until they have been listed. No owner can have this name.
const unlisted = "(bindings)"

// Controller implements trigger.Binder. It uses what the targets controller is made from.
type Controller struct {
	targetcontroller.Options
	targets *targetcontroller.Controller

	work queue.Queue[types.NamespacedName]

	mu     sync.Mutex
	states map[types.NamespacedName]*state
}

// state is what is remembered of one binding. Only the sync that has its key may change it.
type state struct {
	owner              *targetgroupbinding.Object
	memory             *observe.Memory
	status             *kube.BindingStatus
	reporter           *report.Reporter
	calls              awsapi.InFlight
	failures, refusals queue.Backoff

	// group is nil if AWS had none at describedAt, for the object described.
	group       *nlb.NamedGroup
	described   *targetgroupbinding.Object
	describedAt time.Time
	// deregistrationDelay goes with the description from that time.
	deregistrationDelay time.Duration
	delayReadFor        time.Time
	// members are as last read, and changedAt is when the binding or its targets last changed.
	members                  targets.Members
	healthIsDueAt, changedAt time.Time

	// These are set by the targets controller.
	targetsErr     atomic.Pointer[error]
	targetsChanged atomic.Bool
}

// New returns a Controller that only takes notes until it runs.
func New(ctx context.Context, targets *targetcontroller.Controller) *Controller {
	c := &Controller{Options: targets.Options, targets: targets, states: map[types.NamespacedName]*state{}}
	if c.Config.LoadBalancer.Bindings.Enabled {
		c.work = queue.New[types.NamespacedName]("target_group_bindings")
		context.AfterFunc(ctx, c.work.ShutDown)
		c.Claims.AwaitBinding(unlisted)
	}
	return c
}

// Changed asks for a sync.
func (c *Controller) Changed(key types.NamespacedName) { c.work.Add(key) }

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	objects := c.Kubernetes.TargetGroupBindings(metav1.NamespaceAll)
	for _, object := range objects {
		if !object.IsForAService() && kube.MayHaveClients(object) {
			c.Claims.AwaitBinding(object.OwnerName())
		}
	}
	c.Claims.Drop(unlisted)
	c.readAhead(ctx, objects)
	c.work.Run(ctx, c.sync)
}

// readAhead describes the groups of all bindings with a few calls. Those that it misses are asked for singly.
func (c *Controller) readAhead(ctx context.Context, objects []*targetgroupbinding.Object) {
	names := sets.New[string]()
	for _, object := range objects {
		names.Insert(object.GroupName())
	}
	if names.Len() < 2 {
		return
	}
	groups, err := c.Observer.Network.ListNamedGroups(ctx, names)
	for _, object := range objects {
		if at := slices.IndexFunc(groups, object.Names); err == nil && at >= 0 && object.Role().ARN == "" {
			s := c.stateOf(object.Key(), object)
			s.group, s.described, s.describedAt = groups[at], object, c.Clock.Now()
		}
	}
}

// stateOf forgets an object that is gone, and then returns nil.
func (c *Controller) stateOf(key types.NamespacedName, object *targetgroupbinding.Object) *state {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.states[key]; old != nil && (object == nil || object.UID != old.owner.UID) {
		c.targets.Forget(old.owner.UID)
		c.Claims.Drop(old.owner.OwnerName())
		old.reporter.Deleted(old.owner)
		delete(c.states, key)
	}
	if object != nil && c.states[key] == nil {
		c.states[key] = c.newState(object)
	}
	return c.states[key]
}

func (c *Controller) newState(object *targetgroupbinding.Object) *state {
	s := &state{
		owner: object, memory: c.Observer.NewMemory(ownership.LoadBalancer{}, func() {}),
		status: c.Kubernetes.StatusOf(object), reporter: report.New(c.Kubernetes.Recorder),
		failures: queue.NewBackoff(250*time.Millisecond, time.Minute), refusals: queue.NewBackoff(5*time.Second,
			5*time.Minute),
	}
	if kube.MayHaveClients(object) {
		c.Observer.Inherit(s.memory)
	}
	return s
}

func (c *Controller) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.states)
}
