package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// TargetGroupBinding returns nil for one that is gone.
func (c Cluster) TargetGroupBinding(key types.NamespacedName) *targetgroupbinding.Object {
	for _, object := range c.TargetGroupBindings(key.Namespace) {
		if object.Name == key.Name {
			return object
		}
	}
	return nil
}

// bindingPatch is a JSON merge patch, which replaces lists whole. A CRD takes no strategic one.
type bindingPatch struct {
	Metadata struct {
		UID             types.UID `json:"uid"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
		Finalizers      *[]string `json:"finalizers,omitempty"`
	} `json:"metadata"`
	Status targetgroupbinding.Status `json:"status,omitzero"`
}

func (c Cluster) patchBinding(
	ctx context.Context, object *targetgroupbinding.Object, patch bindingPatch, subresources ...string,
) error {
	patch.Metadata.UID = object.UID
	_, err := c.Dynamic.Resource(targetgroupbinding.Resource).Namespace(object.Namespace).
		Patch(ctx, object.Name, types.MergePatchType, marshal(patch), metav1.PatchOptions{}, subresources...)
	return err
}

// SetBindingFinalizer adds or removes it.
func (c Cluster) SetBindingFinalizer(ctx context.Context, object *targetgroupbinding.Object, isWanted bool) error {
	if slices.Contains(object.Finalizers, targetgroupbinding.Finalizer) == isWanted {
		return nil
	}
	finalizers := slices.DeleteFunc(append([]string{}, object.Finalizers...), func(finalizer string) bool {
		return finalizer == targetgroupbinding.Finalizer
	})
	if isWanted {
		finalizers = append(finalizers, targetgroupbinding.Finalizer)
	}
	var patch bindingPatch
	patch.Metadata.ResourceVersion, patch.Metadata.Finalizers = object.ResourceVersion, &finalizers
	return awsapi.Ignore(apierrors.IsNotFound, c.patchBinding(ctx, object, patch))
}

// BindingStatus writes one TargetGroupBinding's conditions, when they change. It is safe for concurrent use.
type BindingStatus struct {
	Shared *SharedTargets

	cluster Cluster
	object  *targetgroupbinding.Object

	mu      sync.Mutex
	written targetgroupbinding.Status
}

// StatusOf begins with what the object has.
func (c Cluster) StatusOf(object *targetgroupbinding.Object) *BindingStatus {
	s := &BindingStatus{cluster: c, object: object, written: object.Status}
	s.Shared = c.newSharedTargets(object.Namespace, object.Status.Conditions, s.Set)
	return s
}

// Set takes a condition with the generation that it is about.
func (s *BindingStatus) Set(ctx context.Context, condition metav1.Condition) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if condition.Type != SharedTargetsCondition {
		condition.Message = fmt.Sprintf("%.*s", maxMessageLength, condition.Message)
	}
	next := targetgroupbinding.Status{
		ObservedGeneration: max(s.written.ObservedGeneration, condition.ObservedGeneration),
		Conditions:         slices.Clone(s.written.Conditions),
	}
	if !meta.SetStatusCondition(&next.Conditions, condition) {
		return nil
	}
	err := s.cluster.patchBinding(ctx, s.object, bindingPatch{Status: next}, "status")
	if err == nil {
		s.written = next
	}
	return err
}
