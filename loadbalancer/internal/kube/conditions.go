package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// The conditions of a Service.
const (
	SyncedCondition  = "LoadBalancerSynced"
	ServingCondition = "LoadBalancerServing"
)

const (
	// maxMessageLength is far below Kubernetes's limit, and more than anyone reads.
	maxMessageLength = 2000
	// cacheLag is how long the cache may lack a write of ours.
	cacheLag = 5 * time.Second
)

// Conditions writes one Service's, when they change. Nothing depends on that, so a failure is only logged.
type Conditions struct {
	cluster Cluster

	mu      sync.Mutex
	written map[string]writtenCondition
}

type writtenCondition struct {
	metav1.Condition
	at time.Time
}

// NewConditions returns a writer that has written none.
func (c Cluster) NewConditions() *Conditions {
	return &Conditions{cluster: c, written: map[string]writtenCondition{}}
}

// Set gives the condition the generation of the Service that it is about.
func (c *Conditions) Set(ctx context.Context, service *v1.Service, want metav1.Condition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	latest := c.cluster.Latest(service)
	if latest == nil || !c.cluster.WantsLoadBalancer(latest) {
		return
	}
	have := ptr.Deref(meta.FindStatusCondition(latest.Status.Conditions, want.Type), metav1.Condition{})
	if last := c.written[want.Type]; time.Since(last.at) < cacheLag {
		have = last.Condition
	}
	want.ObservedGeneration, want.Message = service.Generation, fmt.Sprintf("%.*s", maxMessageLength, want.Message)
	if want.LastTransitionTime = have.LastTransitionTime; want == have {
		return
	}
	if have.Status != want.Status {
		want.LastTransitionTime = metav1.Now()
	}
	if c.patch(ctx, service, servicePatch{Set: []metav1.Condition{want}}) {
		c.written[want.Type] = writtenCondition{want, time.Now()}
	}
}

// Remove is for a Service that stays, and has no load balancer any more.
func (c *Conditions) Remove(ctx context.Context, service *v1.Service) {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.written)
	if latest := c.cluster.Latest(service); latest != nil && latest.DeletionTimestamp == nil {
		c.patch(ctx, service, servicePatch{Remove: []string{SyncedCondition, ServingCondition, SharedTargetsCondition}})
	}
}

type servicePatch = ConditionPatch[metav1.Condition]

// patchConditions fails on a new Service of the same name.
func (c Cluster) patchConditions(ctx context.Context, service *v1.Service, patch servicePatch) error {
	patch.Name, patch.UID = service.Name, service.UID
	return PatchConditions(ctx, c.Client.CoreV1().Services(service.Namespace), patch)
}

var sayConditionsForbidden = sync.OnceFunc(func() {
	klog.InfoS("Going on without an RBAC permission", "permission", "patch services/status",
		"neededFor", "the conditions of Services")
})

func (c *Conditions) patch(ctx context.Context, service *v1.Service, patch servicePatch) (written bool) {
	err := c.cluster.patchConditions(ctx, service, patch)
	if apierrors.IsForbidden(err) {
		sayConditionsForbidden()
	} else if err != nil && !apierrors.IsNotFound(err) {
		klog.ErrorS(err, "Cannot write a condition", "service", klog.KObj(service))
	}
	return err == nil
}
