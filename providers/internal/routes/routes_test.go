package routes

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

const podsV4, podsV6 = "100.96.1.0/24", "fd00:1::/64"

type rig struct {
	*testing.T
	*fake.ClusterFixture
	store  cache.Indexer
	routes *Routes
}

func newRig(t *testing.T) *rig {
	r := &rig{
		T:              t,
		ClusterFixture: fake.NewCluster(clock.RealClock{}),
		store:          cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil),
	}
	r.AllowOnly(fake.IncumbentPolicy()...)
	r.routes = New(Options{
		AWS: r.Clients(), Cluster: r.Cluster, Nodes: corelisters.NewNodeLister(r.store),
		Inventory: inventory.New(r.Clients().Read.EC2, r.Cluster, clock.RealClock{}),
		Identify: func(_ context.Context, node *v1.Node) (string, error) {
			_, id := providerid.Parse(node.Spec.ProviderID)
			return id, nil
		},
	})
	r.setRoutes()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) node(name, providerID string, podCIDRs ...string) {
	r.must(r.store.Add(&v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.NodeSpec{ProviderID: providerID, PodCIDRs: podCIDRs},
	}))
}

func (r *rig) worker(name string) string {
	id := r.AddInstance(r.Zones[0]).ID
	r.node(name, id)
	return id
}

func (r *rig) setRoutes(routes ...fake.Route) {
	r.EditRouteTable(r.PrivateRouteTable, func(table *fake.RouteTable) { table.Routes = routes })
}

func (r *rig) wantRoutes(want ...fake.Route) {
	r.Helper()
	if got := r.Snapshot().RouteTables[r.PrivateRouteTable].Routes; !slices.Equal(got, want) {
		r.Errorf("the table holds %v, want %v", got, want)
	}
}

func (r *rig) list() []*cloudprovider.Route {
	r.Helper()
	listed, err := r.routes.ListRoutes(r.Context(), "k")
	r.must(err)
	return listed
}

func (r *rig) create(node types.NodeName, cidr string) error {
	return r.routes.CreateRoute(r.Context(), "k", "", &cloudprovider.Route{TargetNode: node, DestinationCIDR: cidr})
}

func TestRoutesOfBothFamilies(t *testing.T) {
	r := newRig(t)
	id := r.worker("w1")
	r.must(r.create("w1", podsV4))
	r.must(r.create("w1", podsV6))
	r.wantRoutes(fake.Route{Destination: podsV4, InstanceID: id}, fake.Route{Destination: podsV6, InstanceID: id})
	if instance, _ := r.Instance(id); !instance.SourceDestCheckOff {
		t.Error("the instance would drop its pods' traffic")
	}
	want := []*cloudprovider.Route{
		{Name: "k-" + podsV4, TargetNode: "w1", DestinationCIDR: podsV4},
		{Name: "k-" + podsV6, TargetNode: "w1", DestinationCIDR: podsV6},
	}
	if diff := cmp.Diff(want, r.list()); diff != "" {
		t.Error(diff)
	}
	r.ResetCalls()
	r.must(r.create("w1", podsV4))
	if calls := r.Calls(); len(calls) > 0 {
		t.Errorf("a route that exists cost %v", fake.Operations(calls))
	}
	for _, route := range want {
		r.must(r.routes.DeleteRoute(t.Context(), "k", route))
	}
	r.wantRoutes()
}

func TestARouteToANATInstanceIsLeftOutOfTheListing(t *testing.T) {
	r := newRig(t)
	id := r.worker("old-name")
	r.node("w1", id, podsV4)
	r.setRoutes(fake.Route{Destination: "0.0.0.0/0", InstanceID: r.AddInstance(r.Zones[0]).ID},
		fake.Route{Destination: podsV4, InstanceID: id})
	if listed := r.list(); len(listed) != 1 || listed[0].TargetNode != "w1" {
		t.Errorf("listed %+v", listed)
	}
}

func TestABlackholeGoesToItsNewNodeInEitherOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		r := newRig(t)
		id := r.worker("w2")
		r.setRoutes(fake.Route{Destination: podsV4, InstanceID: "i-0gone"})
		listed := r.list()
		if len(listed) != 1 || !listed[0].Blackhole {
			t.Fatalf("listed %+v", listed)
		}
		steps := []func(){
			func() { r.must(r.create("w2", podsV4)) },
			func() { r.must(r.routes.DeleteRoute(t.Context(), "k", listed[0])) },
		}
		steps[order[0]]()
		steps[order[1]]()
		r.wantRoutes(fake.Route{Destination: podsV4, InstanceID: id})
	}
}

func TestACIDRIsTakenFromAnInstanceButNotFromAGateway(t *testing.T) {
	r := newRig(t)
	id, gateway := r.worker("w1"), fake.Route{Destination: podsV6, GatewayID: "igw-1"}
	r.node("rack4", "metal://rack4")
	r.setRoutes(gateway, fake.Route{Destination: podsV4, InstanceID: r.AddInstance(r.Zones[0]).ID})
	r.must(r.create("w1", podsV4))
	if r.create("w1", podsV6) == nil || r.create("rack4", podsV4) == nil {
		t.Error("a route that cannot be made was reported as made")
	}
	r.wantRoutes(gateway, fake.Route{Destination: podsV4, InstanceID: id})
}

func TestAPassReadsTheTableAndTheInstancesOnce(t *testing.T) {
	r := newRig(t)
	r.worker("w1")
	r.node("fargate", "aws:///us-east-1a/x/fargate-ip-10-0-1-5")
	r.list()
	r.must(r.create("w1", podsV4))
	r.must(r.create("w1", podsV6))
	reads := fake.Inputs[*ec2.DescribeRouteTablesInput](r.Calls())
	if len(r.Calls())-len(r.Writes()) != 2 || len(reads) != 1 || len(reads[0].Filters) != 2 {
		t.Errorf("made the calls %v, with the filters %v", fake.Operations(r.Calls()), reads[0].Filters)
	}
}

func TestWhichTableIsUsed(t *testing.T) {
	r := newRig(t)
	r.worker("w1")
	tagPublic := func(tags awsapi.Tags) {
		r.EditRouteTable(r.PublicRouteTable, func(table *fake.RouteTable) { table.Tags = tags })
	}
	tagPublic(awsapi.Tags{awsapi.LegacyClusterTag: "another"})
	r.list()
	tagPublic(awsapi.Tags{awsapi.LegacyClusterTag: r.Cluster.ID})
	_, err := r.routes.ListRoutes(t.Context(), "k")
	if err == nil || !strings.Contains(err.Error(), "found 2 route tables") {
		t.Errorf("two tagged tables give %v", err)
	}
	r.routes.options.TableID = r.PublicRouteTable
	r.list()
	r.must(r.create("w1", podsV4))
	if got := *fake.Inputs[*ec2.CreateRouteInput](r.Calls())[0].RouteTableId; got != r.PublicRouteTable {
		t.Errorf("wrote to %s", got)
	}
}

func TestARouteToAnInstanceWithSeveralInterfacesGoesToItsPrimaryOne(t *testing.T) {
	r := newRig(t)
	id := r.AddInstance(r.Zones[0], func(in *fake.Instance) { in.ExtraInterfaces = []fake.Interface{{}} }).ID
	r.node("w1", id)
	if err := r.create("w1", podsV4); awsapi.Action(err) != "ec2:ModifyNetworkInterfaceAttribute" {
		t.Errorf("under the incumbent's policy: %v", err)
	}
	r.AllowOnly()
	r.must(r.create("w1", podsV4))
	r.wantRoutes(fake.Route{Destination: podsV4, InstanceID: id})
	if instance, _ := r.Instance(id); !instance.SourceDestCheckOff || r.list()[0].TargetNode != "w1" {
		t.Error("the route is not listed as the Node's, or the instance would drop its pods' traffic")
	}
}
