package kube

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// statusPatcher is the client of a resource with a status.
type statusPatcher[Object any] interface {
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (Object, error)
}

// Condition is that of a Service, a Pod or a Node.
type Condition interface {
	metav1.Condition | v1.PodCondition | v1.NodeCondition
}

// ConditionPatch changes some conditions of one object, and leaves the rest. Server-side apply would not do: it
// cannot remove a condition that an earlier release has patched in.
type ConditionPatch[C Condition] struct {
	Name string
	// UID and ResourceVersion, where set, must be the object's.
	UID             types.UID
	ResourceVersion string

	Set []C
	// Remove names types.
	Remove []string
}

type conditionRemoval struct {
	Type      string `json:"type"`
	Directive string `json:"$patch"`
}

// PatchConditions is the one way in which conditions are written.
func PatchConditions[C Condition, Object any](
	ctx context.Context, client statusPatcher[Object], patch ConditionPatch[C],
) error {
	var body struct {
		Metadata metav1.Preconditions `json:"metadata"`
		Status   struct {
			Conditions []json.RawMessage `json:"conditions"`
		} `json:"status"`
	}
	if patch.UID != "" {
		body.Metadata.UID = &patch.UID
	}
	if patch.ResourceVersion != "" {
		body.Metadata.ResourceVersion = &patch.ResourceVersion
	}
	for _, condition := range patch.Set {
		body.Status.Conditions = append(body.Status.Conditions, marshal(condition))
	}
	for _, kind := range patch.Remove {
		body.Status.Conditions = append(body.Status.Conditions, marshal(conditionRemoval{kind, "delete"}))
	}
	_, err := client.Patch(ctx, patch.Name, types.StrategicMergePatchType, marshal(body),
		metav1.PatchOptions{}, "status")
	return err
}

// marshal is for types that always marshal.
func marshal[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}
