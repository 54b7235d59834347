package kube

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
)

// ReadinessGate waits for a pod's health as a target.
const ReadinessGate v1.PodConditionType = "cloud-provider-aws-elb/target-healthy"

// LBCGatePrefix begins the AWS Load Balancer Controller's gates. The name of a TargetGroupBinding follows.
const LBCGatePrefix = "target-health.elbv2.k8s.aws/"

// Pod is the little that is kept of one: a large cluster has very many.
type Pod struct {
	metav1.ObjectMeta
	Addresses []netip.Addr
	// Gates holds the condition of each of those gates. It has only its type until someone has set it.
	Gates []v1.PodCondition
	// OtherwiseReadyAt is since when it is ready but for those gates. It is zero while it is not.
	OtherwiseReadyAt time.Time
	// IsBoundToNode says that no eviction removes it.
	IsBoundToNode bool
}

// PodOf returns what is kept of a pod.
func PodOf(pod *v1.Pod) *Pod {
	kept := &Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
	}}
	owner := metav1.GetControllerOf(pod)
	kept.IsBoundToNode = metav1.HasAnnotation(pod.ObjectMeta, v1.MirrorPodAnnotationKey) ||
		(owner != nil && owner.Kind == "DaemonSet")
	// A pod that has ended still shows its address, which another may have got.
	hasEnded := pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
	for _, ip := range pod.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil && !hasEnded {
			kept.Addresses = append(kept.Addresses, address)
		}
	}
	others := []v1.PodCondition{podCondition(pod, v1.ContainersReady)}
	for _, gate := range pod.Spec.ReadinessGates {
		if gate.ConditionType == ReadinessGate || strings.HasPrefix(string(gate.ConditionType), LBCGatePrefix) {
			kept.Gates = append(kept.Gates, podCondition(pod, gate.ConditionType))
		} else {
			others = append(others, podCondition(pod, gate.ConditionType))
		}
	}
	if len(kept.Gates) > 0 {
		kept.Labels, kept.CreationTimestamp = pod.Labels, pod.CreationTimestamp
		kept.OtherwiseReadyAt = allTrueSince(others)
	}
	return kept
}

// allTrueSince returns zero unless all are true.
func allTrueSince(conditions []v1.PodCondition) (since time.Time) {
	for _, condition := range conditions {
		if condition.Status != v1.ConditionTrue {
			return time.Time{}
		}
		if condition.LastTransitionTime.After(since) {
			since = condition.LastTransitionTime.Time
		}
	}
	// The times can be missing.
	return since.Add(time.Nanosecond)
}

func podCondition(pod *v1.Pod, kind v1.PodConditionType) v1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return v1.PodCondition{Type: kind}
}

// HasShutGate reports whether any of its gates is not open.
func (p *Pod) HasShutGate() bool {
	return slices.ContainsFunc(p.Gates, func(gate v1.PodCondition) bool { return gate.Status != v1.ConditionTrue })
}

// ShutGates returns those of the pod's gates that are not open, and are this controller's to open.
func (c Cluster) ShutGates(pod *Pod) []v1.PodCondition {
	return slices.DeleteFunc(slices.Clone(pod.Gates), func(gate v1.PodCondition) bool {
		binding, isLBCs := strings.CutPrefix(string(gate.Type), LBCGatePrefix)
		return gate.Status == v1.ConditionTrue || (isLBCs && !c.ownsLBCGate(pod, binding))
	})
}

// Selecting returns the names of the Services that select a gated pod.
func (c Cluster) Selecting(pod *Pod) sets.Set[string] {
	all, _ := c.Services.Services(pod.Namespace).List(labels.Everything()) // A lister fails only for a bad selector.
	names := sets.New[string]()
	for _, service := range all {
		if len(service.Spec.Selector) > 0 &&
			labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			names.Insert(service.Name)
		}
	}
	return names
}

// HasPodWith reports whether one of the cluster's pods has the address. Where RBAC hides pods, the Service's
// endpoints stand in for them.
func (c Cluster) HasPodWith(service types.NamespacedName, address netip.Addr) (bool, error) {
	if !c.PodsAreKnown() {
		return false, errors.New("the pods have not been listed yet")
	}
	isEndpoint := func(endpoint podfilter.Endpoint) bool { return endpoint.Address == address }
	if pods := c.Pods(); len(pods) > 0 {
		return slices.ContainsFunc(pods, func(pod *Pod) bool { return slices.Contains(pod.Addresses, address) }), nil
	}
	return slices.ContainsFunc(c.Endpoints(service), isEndpoint), nil
}
