package instances

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	cloudproviderapi "k8s.io/cloud-provider/api"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

type rig struct {
	*testing.T
	*fake.ClusterFixture
	clock     *clocktesting.FakeClock
	store     cache.Indexer
	instances *Instances
}

func newRig(t *testing.T) *rig {
	clock := clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	r := &rig{
		T:              t,
		ClusterFixture: fake.NewCluster(clock),
		clock:          clock,
		store:          cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil),
	}
	ec2 := r.Clients().Read.EC2
	r.instances = New(Options{
		EC2: ec2, Inventory: inventory.New(ec2, r.Cluster, clock), Nodes: corelisters.NewNodeLister(r.store),
		Region: r.Cluster.Region, VPCID: r.Cluster.VPCID, IPFamilies: []v1.IPFamily{v1.IPv4Protocol}, Clock: clock,
	})
	return r
}

var uninitialized = v1.Taint{
	Key: cloudproviderapi.TaintExternalCloudProvider, Value: "true", Effect: v1.TaintEffectNoSchedule,
}

// node adds a Node that is not Ready.
func (r *rig) node(name, providerID string, taints ...v1.Taint) *v1.Node {
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.NodeSpec{ProviderID: providerID, Taints: taints},
	}
	if err := r.store.Add(node); err != nil {
		r.Fatal(err)
	}
	return node
}

func (r *rig) metadata(node *v1.Node) *cloudprovider.InstanceMetadata {
	r.Helper()
	metadata, err := r.instances.InstanceMetadata(r.Context(), node)
	if err != nil || metadata == nil {
		r.Fatalf("InstanceMetadata(%s) = %v, %v", node.Name, metadata, err)
	}
	return metadata
}

// deletedAfter makes a lifecycle pass every five seconds, and returns when the Node would go, or never.
func (r *rig) deletedAfter(node *v1.Node, limit time.Duration) time.Duration {
	const period = 5 * time.Second
	for elapsed := time.Duration(0); elapsed < limit; elapsed += period {
		if exists, err := r.instances.InstanceExists(r.Context(), node); !exists && err == nil {
			return elapsed
		}
		r.clock.Step(period)
	}
	return never
}

const never = time.Duration(-1)

func (r *rig) wantCalls(want int) {
	r.Helper()
	if calls := fake.Operations(r.Calls()); len(calls) != want {
		r.Errorf("made the calls %v, want %d", calls, want)
	}
	r.ResetCalls()
}

// fleet launches instances and adds their Nodes, named by private DNS name.
func (r *rig) fleet(count int, providerID func(fake.Instance) string, taints ...v1.Taint) (nodes []*v1.Node) {
	for i := range count {
		instance := r.AddInstance(r.Zones[i%len(r.Zones)])
		nodes = append(nodes, r.node(instance.PrivateDNSName, providerID(instance), taints...))
	}
	return nodes
}
