// Package gates opens pods' readiness gates. It judges nothing itself: the targets controller says what AWS has.
package gates

import (
	"cmp"
	"context"
	"maps"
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

	mu sync.Mutex
	// services has nil for a binding that has not been synced yet.
	services map[types.UID]map[binding.Key]*targets.Gates
	waiting  map[types.UID]types.NamespacedName
	warned   sets.Set[types.UID]
}

// NewKeeper returns a Keeper that only takes notes until it runs.
func NewKeeper() *Keeper {
	return &Keeper{
		services: map[types.UID]map[binding.Key]*targets.Gates{},
		waiting:  map[types.UID]types.NamespacedName{},
		warned:   sets.New[types.UID](),
	}
}

// Expect takes all the bindings of a Service that its pods must wait for.
func (k *Keeper) Expect(service types.UID, keys []binding.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	expected := map[binding.Key]*targets.Gates{}
	for _, key := range keys {
		expected[key] = k.services[service][key]
	}
	k.services[service] = expected
}

// Note takes where the waiting pods stand in a binding's target groups. With nil, none waits for those.
func (k *Keeper) Note(b *binding.Binding, gates targets.Gates) {
	k.mu.Lock()
	defer k.mu.Unlock()
	old, isExpected := k.services[b.Service.UID][b.Key]
	if !isExpected {
		return
	}
	k.services[b.Service.UID][b.Key] = &gates
	if old != nil && maps.Equal(*old, gates) {
		return
	}
	for uid := range gates {
		if key, waits := k.waiting[uid]; waits {
			k.queue.Add(key)
		}
	}
}

// Forget drops a Service that is gone.
func (k *Keeper) Forget(service types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.services, service)
	k.warned.Delete(service)
}

// Options is what a Keeper runs on.
type Options struct {
	Cluster kube.Cluster
	// OnPodChange registers a handler with the watch on pods.
	OnPodChange    func(func(before, after *kube.Pod)) error
	ServicesSynced cache.InformerSynced
	// MayTargetPods says whether pods wait for a Service that has not been synced yet.
	MayTargetPods func(*v1.Service) bool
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
	if !cache.WaitForCacheSync(ctx.Done(), options.ServicesSynced) {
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

// warnIfForbidden tells each of the pod's Services once.
func (k *Keeper) warnIfForbidden(cluster kube.Cluster, pod *kube.Pod, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, service := range cluster.Selecting(pod) {
		if apierrors.IsForbidden(err) && !k.warned.Has(service.UID) {
			k.warned.Insert(service.UID)
			cluster.Recorder.Event(service, v1.EventTypeWarning, string(event.PermissionMissing),
				"readiness gates stay shut, as RBAC does not allow patching pods/status; apply rbac-pods.yaml")
		}
	}
}

const notATargetYet = "not a target yet"

// waitsFor returns "" if the pod is healthy in every target group that should have it.
func (k *Keeper) waitsFor(pod *kube.Pod, options Options) (message string) {
	for _, service := range options.Cluster.Selecting(pod) {
		reasons, isKnown := k.reasonsOf(pod, service)
		if !isKnown && options.MayTargetPods(service) {
			reasons = []string{notATargetYet}
		}
		// The first by name, so that the message does not change with the order of the Services.
		for _, reason := range reasons {
			one := "Service " + service.Name + ", " + reason
			message = min(cmp.Or(message, one), one)
		}
	}
	return message
}

// reasonsOf returns what the pod waits for in each of the Service's bindings, and whether those are known.
func (k *Keeper) reasonsOf(pod *kube.Pod, service *v1.Service) (reasons []string, isKnown bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	bindings, isKnown := k.services[service.UID]
	for _, gates := range bindings {
		switch reason, lookedAt := ptr.Deref(gates, nil)[pod.UID]; {
		case !lookedAt && (gates == nil || *gates != nil):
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
