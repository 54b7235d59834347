package loadbalancer

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

type nodeEdit func(*v1.Node)

func label(key, value string) nodeEdit { return func(n *v1.Node) { n.Labels[key] = value } }

func taint(key string) nodeEdit {
	return func(n *v1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule})
	}
}

func providerID(id string) nodeEdit { return func(n *v1.Node) { n.Spec.ProviderID = id } }

func ready(status v1.ConditionStatus) nodeEdit {
	return func(n *v1.Node) { n.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: status}} }
}

var (
	excluded  = label(v1.LabelNodeExcludeBalancers, "true")
	departing = taint("ToBeDeletedByClusterAutoscaler")
)

// addWorkers adds Ready nodes, going round the zones.
func (h *harness) addWorkers(names ...string) {
	for _, name := range names {
		h.addNode(name)
	}
}

func (h *harness) addNode(name string, edits ...nodeEdit) {
	h.addNodeOn(h.aws.AddInstance(h.aws.Zones[len(h.instances)%len(h.aws.Zones)]), name, edits...)
}

func (h *harness) addNodeOn(instance fake.Instance, name string, edits ...nodeEdit) {
	h.instances[name] = instance.ID
	h.must(h.nodes.Add(&v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Spec:       v1.NodeSpec{ProviderID: instance.ProviderID()},
	}))
	h.editNode(name, append([]nodeEdit{ready(v1.ConditionTrue)}, edits...)...)
}

func (h *harness) editNode(name string, edits ...nodeEdit) {
	node, err := corelisters.NewNodeLister(h.nodes).Get(name)
	h.must(err)
	node = node.DeepCopy()
	for _, edit := range edits {
		edit(node)
	}
	h.must(h.nodes.Update(node))
	h.nodesChanged()
}

func (h *harness) removeNode(name string) {
	h.must(h.nodes.Delete(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	h.nodesChanged()
}

// nodesChanged plays the watch, unless there is a real one.
func (h *harness) nodesChanged() {
	if !h.watching {
		h.manager.kube.Nodes.Changed()
	}
}
