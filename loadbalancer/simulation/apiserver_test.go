package simulation

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
)

var (
	servicesResource = v1.SchemeGroupVersion.WithResource("services")
	nodesResource    = v1.SchemeGroupVersion.WithResource("nodes")
	slicesResource   = discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
)

type object interface {
	runtime.Object
	metav1.Object
}

// apiServer adds to client-go's tracker what the controller relies on: versions, UIDs and finalizers.
type apiServer struct {
	clienttesting.ObjectTracker
	// mu makes a read and the write that follows from it one step. Update and Patch run under it.
	mu      sync.Mutex
	version int
	// forbidNodeStatus plays an RBAC role without nodes/status.
	forbidNodeStatus atomic.Bool
	// forbidPods plays one without pods.
	forbidPods     atomic.Bool
	serviceChanged func(before, after *v1.Service)
	custom         *apiServer
}

func newAPIServer() *apiServer {
	return &apiServer{
		ObjectTracker: clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()),
		custom:        &apiServer{ObjectTracker: newDynamicClient().Tracker()},
	}
}

// connect returns a client that works until alive ends.
func (s *apiServer) connect(alive context.Context) *kubefake.Clientset {
	client, react := &kubefake.Clientset{}, clienttesting.ObjectReaction(s)
	client.AddReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if alive.Err() != nil {
			return true, nil, errKilled
		}
		if s.forbidNodeStatus.Load() && action.Matches("patch", "nodes") && action.GetSubresource() == "status" {
			return true, nil, apierrors.NewForbidden(nodesResource.GroupResource(), "", errors.New("no role allows it"))
		}
		if s.forbidPods.Load() && action.GetResource() == podsResource {
			return true, nil, apierrors.NewForbidden(podsResource.GroupResource(), "", errors.New("no role allows it"))
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return react(action)
	})
	client.AddWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		watcher, err := s.Watch(action.GetResource(), action.GetNamespace())
		return true, watcher, err
	})
	return client
}

// stamp gives a new version. An informer takes an update without one for a resync, and keeps it from some handlers.
func (s *apiServer) stamp(o object) {
	s.version++
	o.SetResourceVersion(strconv.Itoa(s.version))
}

func (s *apiServer) Update(
	resource schema.GroupVersionResource, updated runtime.Object, namespace string, _ ...metav1.UpdateOptions,
) error {
	next := updated.(object)
	stored, err := s.Get(resource, namespace, next.GetName())
	if err != nil {
		return err
	}
	last := stored.(object)
	if next.GetUID() != last.GetUID() || next.GetResourceVersion() != last.GetResourceVersion() {
		return apierrors.NewConflict(resource.GroupResource(), next.GetName(), errors.New("the object has changed"))
	}
	isNew := func(finalizer string) bool { return !slices.Contains(last.GetFinalizers(), finalizer) }
	if last.GetDeletionTimestamp() != nil && slices.ContainsFunc(next.GetFinalizers(), isNew) {
		return apierrors.NewForbidden(resource.GroupResource(), next.GetName(), errors.New("it is being deleted"))
	}
	if next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 {
		return s.Delete(resource, namespace, next.GetName())
	}
	if service, is := next.(*v1.Service); is && s.serviceChanged != nil {
		s.serviceChanged(last.(*v1.Service), service)
	}
	s.stamp(next)
	return s.ObjectTracker.Update(resource, next, namespace)
}

func (s *apiServer) Patch(
	resource schema.GroupVersionResource, patched runtime.Object, namespace string, _ ...metav1.PatchOptions,
) error {
	return s.Update(resource, patched, namespace)
}

func (s *apiServer) create(resource schema.GroupVersionResource, o object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stamp(o)
	return s.Create(resource, o, o.GetNamespace())
}

func (s *apiServer) edit(resource schema.GroupVersionResource, namespace, name string, change func(object)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, err := s.Get(resource, namespace, name)
	if err != nil {
		return err
	}
	change(stored.(object))
	return s.Update(resource, stored, namespace)
}

// remove deletes an object, or while it has finalizers marks it for deletion.
func (s *apiServer) remove(resource schema.GroupVersionResource, namespace, name string) error {
	return s.edit(resource, namespace, name, func(o object) {
		if o.GetDeletionTimestamp() == nil {
			o.SetDeletionTimestamp(new(metav1.Now()))
		}
	})
}

func (s *apiServer) lastVersion() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}
