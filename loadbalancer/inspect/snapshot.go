package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// snapshot implements kube.Watched with one read of each thing.
type snapshot struct {

	// slices is nil if RBAC hides them.
	slices   map[types.NamespacedName][]*discoveryv1.EndpointSlice
	lbc      *kube.LBC
	bindings []*targetgroupbinding.Object

	listPods func(namespace string) ([]*v1.Pod, error)
	mu       sync.Mutex
	// pods are by namespace and name. Most Services need none, so a namespace is listed when one does.
	pods          map[string]map[string]*kube.Pod
	podsAreHidden atomic.Bool
}

func (i *Inspector) takeSnapshot(ctx context.Context) (*snapshot, error) {
	s, client := &snapshot{pods: map[string]map[string]*kube.Pod{}}, i.view.Kubernetes
	all, err := listAll[discoveryv1.EndpointSlice](ctx, client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List)
	if err == nil {
		s.slices = map[types.NamespacedName][]*discoveryv1.EndpointSlice{}
	} else if !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("listing EndpointSlices: %w", err)
	}
	for _, slice := range all {
		s.slices[kube.ServiceOf(slice)] = append(s.slices[kube.ServiceOf(slice)], slice)
	}
	i.listPods = func(namespace string, selector labels.Selector) ([]*v1.Pod, error) {
		return listAll[v1.Pod](ctx, func(ctx context.Context, options metav1.ListOptions) (*v1.PodList, error) {
			options.LabelSelector = selector.String()
			return client.CoreV1().Pods(namespace).List(ctx, options)
		})
	}
	s.listPods = func(namespace string) ([]*v1.Pod, error) { return i.listPods(namespace, labels.Everything()) }
	if i.kube.Config.Bindings.Enabled {
		s.bindings = i.bindings
	}
	if len(i.kube.Config.Classes)+len(i.bindings) == 0 {
		return s, nil
	}
	if s.lbc, err = i.readLBC(ctx); err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("looking for the AWS Load Balancer Controller: %w", err)
	}
	return s, nil
}

// readLBC returns nil where RBAC hides what would tell.
func (i *Inspector) readLBC(ctx context.Context) (*kube.LBC, error) {
	now, client := time.Now(), i.view.Kubernetes
	leases, err := listAll[coordinationv1.Lease](ctx,
		func(ctx context.Context, options metav1.ListOptions) (*coordinationv1.LeaseList, error) {
			options.FieldSelector = kube.LBCLeaseSelector
			return client.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, options)
		})
	if err != nil || (len(leases) > 0 && i.bindingsAreHidden) {
		return nil, err
	}
	if i.bindings == nil {
		// It cannot run without its CRD.
		leases = nil
	}
	var bindings []*metav1.PartialObjectMetadata
	for _, object := range i.bindings {
		if len(leases) > 0 {
			bindings = append(bindings, &metav1.PartialObjectMetadata{ObjectMeta: object.ObjectMeta})
		}
	}
	return kube.NewLBC(leases, bindings, now, i.kube.Config.Bindings), nil
}

func (s *snapshot) TargetGroupBindings(namespace string) []*targetgroupbinding.Object {
	return slices.DeleteFunc(slices.Clone(s.bindings), func(object *targetgroupbinding.Object) bool {
		return namespace != metav1.NamespaceAll && object.Namespace != namespace
	})
}

func (s *snapshot) EndpointSlices(service types.NamespacedName) ([]*discoveryv1.EndpointSlice, bool) {
	return s.slices[service], s.slices != nil
}

func (s *snapshot) Pod(key types.NamespacedName) *kube.Pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pods[key.Namespace] == nil {
		s.pods[key.Namespace] = map[string]*kube.Pod{}
		// Without them the verdicts go by the EndpointSlices alone.
		pods, err := s.listPods(key.Namespace)
		s.podsAreHidden.Store(err != nil)
		for _, pod := range pods {
			s.pods[key.Namespace][pod.Name] = kube.PodOf(pod)
		}
	}
	return s.pods[key.Namespace][key.Name]
}

func (s *snapshot) Pods() (all []*kube.Pod) {
	pods, _ := s.listPods(metav1.NamespaceAll) // Without them the EndpointSlices stand in.
	for _, pod := range pods {
		all = append(all, kube.PodOf(pod))
	}
	return all
}

func (s *snapshot) PodsAreKnown() bool  { return true }
func (s *snapshot) PodsAreHidden() bool { return s.podsAreHidden.Load() }
func (s *snapshot) LBC() *kube.LBC      { return s.lbc }
