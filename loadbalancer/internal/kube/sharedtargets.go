package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// SharedTargetsCondition lists the targets that an object has registered in target groups that others share.
// Its message is JSON: the IDs by port, by binding. It is stored: never change it.
const SharedTargetsCondition = "LoadBalancerSharedTargets"

// maxConditionLength is Kubernetes's limit on a message.
const maxConditionLength = 32768

type targetsByPort map[int32][]string

// SharedTargets is one object's condition. It is safe for concurrent use.
type SharedTargets struct {
	cluster   Cluster
	namespace string
	write     func(context.Context, metav1.Condition) error

	// writing is held across a write, and mu only to read or replace byBinding.
	writing, mu sync.Mutex
	byBinding   map[string]targetsByPort
}

func (c Cluster) newSharedTargets(
	namespace string, conditions []metav1.Condition, write func(context.Context, metav1.Condition) error,
) *SharedTargets {
	s := &SharedTargets{cluster: c, namespace: namespace, write: write}
	if stored := meta.FindStatusCondition(conditions, SharedTargetsCondition); stored != nil {
		_ = json.Unmarshal([]byte(stored.Message), &s.byBinding) // What cannot be read is nobody's, and so stays.
	}
	return s
}

// SharedTargetsOf reads a Service's condition.
func (c Cluster) SharedTargetsOf(service *v1.Service) *SharedTargets {
	write := func(ctx context.Context, condition metav1.Condition) error {
		return c.patchConditions(ctx, service, servicePatch{Set: []metav1.Condition{condition}})
	}
	return c.newSharedTargets(service.Namespace, service.Status.Conditions, write)
}

func (s *SharedTargets) current() map[string]targetsByPort {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byBinding
}

// Of returns a binding's targets. It is never nil.
func (s *SharedTargets) Of(key binding.Key) sets.Set[targets.Target] {
	owned := sets.New[targets.Target]()
	for port, ids := range s.current()[key.String()] {
		for _, id := range ids {
			owned.Insert(targets.Target{ID: id, Port: port})
		}
	}
	return owned
}

// Store writes only a change.
func (s *SharedTargets) Store(ctx context.Context, key binding.Key, owned sets.Set[targets.Target]) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.current()[key.String()] != nil && s.Of(key).Equal(owned) {
		return nil
	}
	byPort := targetsByPort{}
	for target := range owned {
		byPort[target.Port] = append(byPort[target.Port], target.ID)
	}
	next := map[string]targetsByPort{}
	maps.Copy(next, s.current())
	next[key.String()] = byPort
	message := marshal(next)
	if len(message) > maxConditionLength {
		return fmt.Errorf("%d targets are more than can be listed in the condition %s", owned.Len(),
			SharedTargetsCondition)
	}
	err := s.write(ctx, metav1.Condition{
		Type: SharedTargetsCondition, Status: metav1.ConditionTrue, Reason: "Recorded", Message: string(message),
		LastTransitionTime: metav1.Now(),
	})
	if err != nil {
		return fmt.Errorf("writing the condition %s: %w", SharedTargetsCondition, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byBinding = next
	return nil
}

// Inherit starts a binding's list with what the AWS Load Balancer Controller has noted for these bindings of its own.
func (s *SharedTargets) Inherit(ctx context.Context, key binding.Key, lbcBindings []string) error {
	if s.current()[key.String()] != nil {
		return nil
	}
	owned := sets.New[targets.Target]()
	for _, name := range lbcBindings {
		noted, err := s.cluster.Client.CoreV1().ConfigMaps(s.namespace).Get(ctx, "aws-lbc-targets-"+name,
			metav1.GetOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			continue
		} else if err != nil {
			return err
		}
		for item := range strings.SplitSeq(noted.Data["targets"], ",") {
			// An IPv6 address has colons too.
			at := strings.LastIndex(item, ":")
			if port, err := strconv.ParseUint(item[at+1:], 10, 16); at > 0 && err == nil {
				owned.Insert(targets.Target{ID: item[:at], Port: int32(port)})
			}
		}
	}
	return s.Store(ctx, key, owned)
}
