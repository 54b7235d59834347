package trigger

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestANodeLosesOnlyImagesAndManagedFields(t *testing.T) {
	want := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: "w1", Labels: map[string]string{"pool": "web"}, Annotations: map[string]string{"note": "kept"},
		},
		Spec: v1.NodeSpec{PodCIDR: "10.244.0.0/24"},
		Status: v1.NodeStatus{
			Addresses: []v1.NodeAddress{{Address: "10.0.0.1"}}, Conditions: []v1.NodeCondition{{Type: v1.NodeReady}},
		},
	}
	node := want.DeepCopy()
	node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet"}}
	node.Status.Images = []v1.ContainerImage{{SizeBytes: 1}}
	got, err := stripNode(node)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
