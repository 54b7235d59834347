package lab

import (
	"maps"
	"net/netip"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// ControlPlaneRole is kubeadm's label and taint for control-plane nodes.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"

// InstanceType is the type of every instance that the lab launches.
const InstanceType = "m5.large"

// Instance is an EC2 instance in the lab's VPC.
type Instance struct{ ID, Zone, PrivateIP, PrivateDNSName string }

// ProviderID is what the instance's Node has in spec.providerID.
func (i Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// Machine says what to launch. The zero value is a cluster-tagged instance in the nodes' security group.
type Machine struct {
	// Tags are added to the cluster tag.
	Tags map[string]string
	// SecurityGroups replace the nodes' group.
	SecurityGroups []string
	// Host, if set, is the last byte of a single instance's address, in its subnet's first block of 256.
	Host byte
}

// Launch starts instances in one private subnet; successive calls alternate between the zones.
func (l *Lab) Launch(count int32, machine Machine) []Instance {
	l.t.Helper()
	subnet := l.PrivateSubnets[l.launched%len(l.PrivateSubnets)]
	l.launched++
	tags := map[string]string{l.ClusterTag(): "owned"}
	maps.Copy(tags, machine.Tags)
	if machine.SecurityGroups == nil {
		machine.SecurityGroups = []string{l.NodeSecurityGroup}
	}
	var address *string
	if machine.Host != 0 {
		bytes := netip.MustParsePrefix(subnet.CIDR).Addr().As4()
		bytes[3] = machine.Host
		address = new(netip.AddrFrom4(bytes).String())
	}
	reservation := try(l.EC2.RunInstances(l.ctx, &ec2.RunInstancesInput{
		ImageId: aws.String("ami-12345678"), InstanceType: InstanceType, MinCount: &count, MaxCount: &count,
		SubnetId: &subnet.ID, SecurityGroupIds: machine.SecurityGroups, PrivateIpAddress: address,
		TagSpecifications: tagged(ec2types.ResourceTypeInstance, tags),
	})).or(l.t)
	var instances []Instance
	for _, i := range reservation.Instances {
		instances = append(instances, Instance{*i.InstanceId, subnet.Zone, *i.PrivateIpAddress, *i.PrivateDnsName})
	}
	return instances
}

// Terminate terminates instances and leaves their Nodes.
func (l *Lab) Terminate(instanceIDs ...string) {
	l.t.Helper()
	try(l.EC2.TerminateInstances(l.ctx, &ec2.TerminateInstancesInput{InstanceIds: instanceIDs})).or(l.t)
}

// Join creates an instance's Node: initialised and Ready, unless edits say otherwise.
func (l *Lab) Join(name string, instance Instance, edits ...NodeEdit) Instance {
	l.t.Helper()
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelTopologyZone: instance.Zone}},
		Spec:       v1.NodeSpec{ProviderID: instance.ProviderID()},
	}
	Ready(true)(node)
	editNode(node, edits)
	l.nodeNames[instance.ID] = name
	try(l.Kube.CoreV1().Nodes().Create(l.ctx, node, metav1.CreateOptions{})).or(l.t)
	return instance
}

// AddWorker launches an instance and joins it.
func (l *Lab) AddWorker(name string, edits ...NodeEdit) Instance {
	l.t.Helper()
	return l.Join(name, l.Launch(1, Machine{})[0], edits...)
}

// AddControlPlane adds a node with kubeadm's control-plane label and taint. It lacks the label that
// excludes it from load balancers, so only the controller's own filter keeps it out.
func (l *Lab) AddControlPlane(name string) Instance {
	l.t.Helper()
	return l.AddWorker(name, Label(ControlPlaneRole, ""), Taint(ControlPlaneRole))
}

// Node reads a Node.
func (l *Lab) Node(name string) *v1.Node {
	l.t.Helper()
	return try(l.Kube.CoreV1().Nodes().Get(l.ctx, name, metav1.GetOptions{})).or(l.t)
}

// EditNode changes a Node's metadata and spec in one write.
func (l *Lab) EditNode(name string, edits ...NodeEdit) {
	l.t.Helper()
	must(l.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		return try(l.Kube.CoreV1().Nodes().Update(l.ctx, editNode(l.Node(name), edits), metav1.UpdateOptions{})).err
	}))
}

// Heartbeat posts a Node's Ready condition with a new time, as its kubelet does.
func (l *Lab) Heartbeat(name string, ready bool) {
	l.t.Helper()
	must(l.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node := l.Node(name)
		Ready(ready)(node)
		return try(l.Kube.CoreV1().Nodes().UpdateStatus(l.ctx, node, metav1.UpdateOptions{})).err
	}))
}

// NodeEdit changes a Node.
type NodeEdit func(*v1.Node)

func editNode(node *v1.Node, edits []NodeEdit) *v1.Node {
	for _, edit := range edits {
		edit(node)
	}
	return node
}

// Label sets a label.
func Label(key, value string) NodeEdit {
	return func(node *v1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, key, value) }
}

// Unlabel removes a label.
func Unlabel(key string) NodeEdit {
	return func(node *v1.Node) { delete(node.Labels, key) }
}

// Taint adds a NoSchedule taint.
func Taint(key string) NodeEdit {
	return func(node *v1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: key, Effect: v1.TaintEffectNoSchedule})
	}
}

// Untainted removes every taint.
func Untainted(node *v1.Node) { node.Spec.Taints = nil }

// Uninitialized makes a new Node what a kubelet with an external cloud provider registers.
func Uninitialized(node *v1.Node) {
	node.Labels, node.Spec.ProviderID = nil, ""
	Taint("node.cloudprovider.kubernetes.io/uninitialized")(node)
}

// Ready sets the Ready condition of a new Node. For an existing one, use Lab.Heartbeat.
func Ready(ready bool) NodeEdit {
	status := v1.ConditionFalse
	if ready {
		status = v1.ConditionTrue
	}
	return func(node *v1.Node) {
		node.Status.Conditions = []v1.NodeCondition{{
			Type: v1.NodeReady, Status: status, LastHeartbeatTime: metav1.Now(),
		}}
	}
}
