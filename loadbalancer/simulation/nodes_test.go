package simulation

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

type nodeEdit func(*v1.Node)

func label(key, value string) nodeEdit { return func(n *v1.Node) { n.Labels[key] = value } }

func taint(key string) nodeEdit {
	return func(n *v1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule})
	}
}

func ready(status v1.ConditionStatus) nodeEdit {
	return func(n *v1.Node) { n.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: status}} }
}

var (
	excluded  = label(v1.LabelNodeExcludeBalancers, "true")
	disrupted = taint("karpenter.sh/disrupted")
)

func (r *rig) addGroup(name string, tags awsapi.Tags) string {
	return r.aws.AddSecurityGroup(fake.SecurityGroup{Name: name, VPCID: r.aws.Cluster.VPCID, Tags: tags})
}

// addNode adds a Ready node in the first zone, which every scenario's load balancer has.
func (r *rig) addNode(name string) { r.addNodeIn(name, r.aws.Zones[0], r.aws.NodeSecurityGroup) }

// addNodeInNewGroup returns the node's security group, which no other node has.
func (r *rig) addNodeInNewGroup(name string) string {
	group := r.addGroup("pool-of-"+name, r.aws.Cluster.OwnerTags())
	r.addNodeIn(name, r.aws.Zones[0], group)
	return group
}

func (r *rig) addNodeIn(name, zone, group string, edits ...nodeEdit) {
	instance := r.aws.AddInstance(zone, func(in *fake.Instance) { in.SecurityGroupIDs = []string{group} })
	r.instances[name] = instance
	r.say("add node", name, instance.ID, "in", zone, group)
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelTopologyZone: zone}},
		Spec:       v1.NodeSpec{ProviderID: instance.ProviderID()},
	}
	for _, edit := range append(edits, ready(v1.ConditionTrue)) {
		edit(node)
	}
	r.must(r.api.create(nodesResource, node))
}

func (r *rig) editNode(name string, edit nodeEdit) {
	r.must(r.api.edit(nodesResource, "", name, func(o object) { edit(o.(*v1.Node)) }))
}

func (r *rig) depart(name string, how nodeEdit) {
	r.say("node", name, "departs")
	r.editNode(name, how)
}

func (r *rig) deleteNode(name string) {
	r.say("delete node", name)
	r.must(r.api.remove(nodesResource, "", name))
}
