package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestNodesAreInitialized(t *testing.T) {
	l := newLab(t)
	l.StartController(lab.Controller{})
	instances := l.Launch(2, lab.Machine{})
	byName := map[string]lab.Instance{instances[0].PrivateDNSName: instances[0], instances[1].ID: instances[1]}
	for name, instance := range byName {
		l.Join(name, instance, lab.Uninitialized)
	}
	for name, instance := range byName {
		l.WaitUntil(name+" to be initialized", func() error {
			if node := l.Node(name); len(node.Spec.Taints) > 0 || len(node.Status.Addresses) == 0 {
				return fmt.Errorf("taints %v, addresses %v", node.Spec.Taints, node.Status.Addresses)
			}
			return nil
		})
		node := l.Node(name)
		equal(t, "provider ID", node.Spec.ProviderID, instance.ProviderID())
		equal(t, "zone", node.Labels[v1.LabelTopologyZone], instance.Zone)
		equal(t, "region", node.Labels[v1.LabelTopologyRegion], lab.Region)
		equal(t, "instance type", node.Labels[v1.LabelInstanceTypeStable], lab.InstanceType)
		equal(t, "first address", node.Status.Addresses[0], v1.NodeAddress{
			Type: v1.NodeInternalIP, Address: instance.PrivateIP,
		})
	}
	l.WaitForTargets(l.CreateService("web"), instances[0].PrivateDNSName, instances[1].ID)
}

func TestOnlyTerminatedInstancesLoseTheirNodes(t *testing.T) {
	l := newLab(t)
	providerID := func(id string) lab.NodeEdit { return func(node *v1.Node) { node.Spec.ProviderID = id } }
	l.Join("other-cloud", lab.Instance{}, lab.Ready(false), providerID("gce://project/zone/machine"))
	l.Join("no-provider-id", lab.Instance{}, lab.Ready(false), providerID(""))
	l.Join("not-yet-in-ec2", lab.Instance{ID: "i-0123456789abcdef0", Zone: lab.Region + "a"}, lab.Ready(false))
	l.AddWorker("running", lab.Ready(false))
	stopped := l.AddWorker("stopped", lab.Ready(false))
	must(l.EC2.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{stopped.ID}}))(t)
	l.StartController(lab.Controller{})

	// The second deletion proves that a whole pass over the other nodes has finished.
	for _, name := range []string{"terminated-1", "terminated-2"} {
		l.Terminate(l.AddWorker(name, lab.Ready(false)).ID)
		l.WaitUntil(name+" to be deleted", func() error {
			_, err := l.Kube.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
			if !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("it is not gone"), err)
			}
			return nil
		})
	}

	taints := map[string][]string{}
	for _, node := range must(l.Kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items {
		taints[node.Name] = nil
		for _, taint := range node.Spec.Taints {
			taints[node.Name] = append(taints[node.Name], taint.Key)
		}
	}
	equal(t, "the remaining nodes and their taints", taints, map[string][]string{
		"other-cloud": nil, "no-provider-id": nil, "not-yet-in-ec2": nil, "running": nil,
		"stopped": {"node.cloudprovider.kubernetes.io/shutdown"},
	})
}
