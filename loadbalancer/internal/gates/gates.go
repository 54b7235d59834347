// Package gates opens pods' readiness gates. It judges nothing itself: the targets controller says what AWS has.
package gates

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

const (
	workers = 8
	// recheckInterval bounds how long a gate stays shut for a Service that has gone or changed.
	recheckInterval = 2 * time.Second
)

// Keeper holds what each binding's last sync found of the waiting pods, and writes their conditions.
type Keeper struct {
	queue workqueue.TypedDelayingInterface[types.NamespacedName]

	mu      sync.Mutex
	owners  map[types.UID]map[binding.Key]expected
	waiting map[types.UID]types.NamespacedName
	warned  sets.Set[types.UID]
}

// expected is a binding that pods must wait for. Its gates are nil until it has been synced.
type expected struct {
	service string
	gates   *targets.Gates
}

// NewKeeper returns a Keeper that only takes notes until it runs.
func NewKeeper() *Keeper {
	return &Keeper{
		owners:  map[types.UID]map[binding.Key]expected{},
		waiting: map[types.UID]types.NamespacedName{},
		warned:  sets.New[types.UID](),
	}
}

// Expect takes all the bindings of an object that pods must wait for.
func (k *Keeper) Expect(owner types.UID, bindings []*binding.Binding) {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := map[binding.Key]expected{}
	for _, b := range bindings {
		if all[b.Key] = k.owners[owner][b.Key]; all[b.Key].service != b.Service.Name {
			all[b.Key] = expected{service: b.Service.Name}
		}
	}
	k.owners[owner] = all
}

// Note takes where the waiting pods stand in a binding's target groups. With nil, none waits for those.
func (k *Keeper) Note(b *binding.Binding, gates targets.Gates) {
	k.mu.Lock()
	defer k.mu.Unlock()
	old := k.owners[b.Object.GetUID()][b.Key]
	if old.service != b.Service.Name {
		return
	}
	k.owners[b.Object.GetUID()][b.Key] = expected{old.service, &gates}
	if old.gates != nil && maps.Equal(*old.gates, gates) {
		return
	}
	for uid := range gates {
		if key, waits := k.waiting[uid]; waits {
			k.queue.Add(key)
		}
	}
}

// Forget drops an object that is gone.
func (k *Keeper) Forget(owner types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.owners, owner)
	k.warned.Delete(owner)
}

// Options is what a Keeper runs on.
type Options struct {
	Cluster kube.Cluster
	// OnPodChange registers a handler with the watch on pods.
	OnPodChange  func(func(before, after *kube.Pod)) error
	OwnersSynced cache.InformerSynced
	// MayTargetPodsOf says whether a Service's pods wait for an object that has not been synced yet.
	MayTargetPodsOf func(owner event.Object, service string) bool
}

// Start returns at once.
func (k *Keeper) Start(ctx context.Context, options Options) error {
	k.queue = workqueue.NewTypedDelayingQueue[types.NamespacedName]()
	context.AfterFunc(ctx, k.queue.ShutDown)
	for range workers {
		go k.work(ctx, options)
	}
	return options.OnPodChange(k.podChanged)
}

func (k *Keeper) podChanged(before, after *kube.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if before != nil {
		delete(k.waiting, before.UID)
	}
	if after != nil && after.HasShutGate() {
		k.waiting[after.UID] = types.NamespacedName{Namespace: after.Namespace, Name: after.Name}
		k.queue.Add(k.waiting[after.UID])
	}
}

func (k *Keeper) work(ctx context.Context, options Options) {
	if !cache.WaitForCacheSync(ctx.Done(), options.OwnersSynced) {
		return
	}
	for {
		key, shutDown := k.queue.Get()
		if shutDown {
			return
		}
		if pod := options.Cluster.Pod(key); pod != nil && pod.HasShutGate() {
			if err := setGates(ctx, options.Cluster, pod, k.waitsFor(pod, options)); err != nil {
				klog.ErrorS(err, "Cannot set a pod's readiness gate", "pod", key)
				k.warnIfForbidden(options.Cluster, pod, err)
			}
			k.queue.AddAfter(key, recheckInterval)
		}
		k.queue.Done(key)
	}
}

// warnIfForbidden tells each object that the pod waits for, once.
func (k *Keeper) warnIfForbidden(cluster kube.Cluster, pod *kube.Pod, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	services := cluster.Selecting(pod)
	isBehind := func(b expected) bool { return services.Has(b.service) }
	for _, owner := range cluster.OwnersIn(pod.Namespace) {
		isConcerned := services.Has(event.NameOf(owner)) ||
			slices.ContainsFunc(slices.Collect(maps.Values(k.owners[owner.GetUID()])), isBehind)
		if isConcerned && apierrors.IsForbidden(err) && !k.warned.Has(owner.GetUID()) {
			k.warned.Insert(owner.GetUID())
			cluster.Recorder.Event(owner, v1.EventTypeWarning, string(event.PermissionMissing),
				"readiness gates stay shut, as RBAC does not allow patching pods/status; apply rbac-pods.yaml")
		}
	}
}

const notATargetYet = "not a target yet"

// waitsFor returns "" if the pod is healthy in every target group that should have it.
func (k *Keeper) waitsFor(pod *kube.Pod, options Options) (message string) {
	owners := options.Cluster.OwnersIn(pod.Namespace)
	for service := range options.Cluster.Selecting(pod) {
		for _, owner := range owners {
			reasons, isKnown := k.reasonsOf(pod, owner.GetUID(), service)
			if !isKnown && options.MayTargetPodsOf(owner, service) {
				reasons = []string{notATargetYet}
			}
			// The first by name, so that the message does not change with the order of the Services.
			for _, reason := range reasons {
				one := "Service " + service + ", " + reason
				message = min(cmp.Or(message, one), one)
			}
		}
	}
	return message
}

// reasonsOf returns what the pod waits for in an object's bindings for a Service, and whether those are known.
func (k *Keeper) reasonsOf(pod *kube.Pod, owner types.UID, service string) (reasons []string, isKnown bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	bindings, isKnown := k.owners[owner]
	for _, b := range bindings {
		switch reason, lookedAt := ptr.Deref(b.gates, nil)[pod.UID]; {
		case b.service != service:
		case !lookedAt && (b.gates == nil || *b.gates != nil):
			reasons = append(reasons, notATargetYet)
		case reason != "":
			reasons = append(reasons, reason)
		}
	}
	return reasons, isKnown
}

// setGates writes only changes. A gate that is open is never shut again: the pod's own probes take over.
func setGates(ctx context.Context, cluster kube.Cluster, pod *kube.Pod, waitsFor string) error {
	var changed []v1.PodCondition
	for _, have := range cluster.ShutGates(pod) {
		want := v1.PodCondition{Type: have.Type, Status: v1.ConditionTrue, Reason: "Healthy"}
		want.Message = "healthy in every target group that should have it"
		if waitsFor != "" {
			want.Status, want.Reason, want.Message = v1.ConditionFalse, "NotHealthy", waitsFor
		}
		if want.LastTransitionTime = have.LastTransitionTime; have.Status != want.Status {
			want.LastTransitionTime = metav1.Now()
		}
		isNews := waitsFor == "" || !pod.OtherwiseReadyAt.IsZero()
		if isNews && want.Message != have.Message {
			changed = append(changed, want)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	// The version keeps an old message from overwriting an open gate, and the patch from a new pod of this name.
	patch := kube.ConditionPatch[v1.PodCondition]{Name: pod.Name, ResourceVersion: pod.ResourceVersion, Set: changed}
	err := kube.PatchConditions(ctx, cluster.Client.CoreV1().Pods(pod.Namespace), patch)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
