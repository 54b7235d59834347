package members

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/aws/smithy-go"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// group refuses a whole batch for one instance, without naming it, or for its quota.
type group struct {
	set     Set
	quota   int
	refused string
}

func (*group) String() string                                          { return "group" }
func (g *group) Members() *Set                                         { return &g.set }
func (*group) Deregister(context.Context, awsapi.Writers, Batch) error { return nil }

func (g *group) Register(_ context.Context, _ awsapi.Writers, batch Batch) error {
	switch {
	case len(batch.ids) > BatchSize:
		return &smithy.GenericAPIError{Code: "ValidationError"}
	case slices.Contains(batch.ids, g.refused):
		return &smithy.GenericAPIError{Code: "InvalidTarget"}
	case len(g.set.Registered)+len(batch.ids) > g.quota:
		return &smithy.GenericAPIError{Code: "TooManyTargets"}
	}
	return nil
}

func instanceID(n int) string { return fmt.Sprintf("i-%017d", n) }

func targets(count int) nodefilter.Targets {
	cluster, nodes := awsapi.Cluster{ID: "prod"}, make([]*v1.Node, count)
	for i := range nodes {
		nodes[i] = &v1.Node{Spec: v1.NodeSpec{ProviderID: "aws:///z/" + instanceID(i)}}
	}
	running := &inventory.Instance{State: "running", Tags: cluster.OwnerTags()}
	roster := nodefilter.NewRoster(cloudconfig.NodeFilter{}, cluster, nodes, func(string) (*inventory.Instance, bool) { return running, true })
	return nodefilter.Evaluate(roster, nodefilter.Input{}).Targets
}

func TestReplacingAStaleTarget(t *testing.T) {
	type result struct {
		registered, rejected int
		full, staleKept      bool
	}
	for name, c := range map[string]struct {
		nodes int
		group group
		want  result
	}{
		"in batches":     {450, group{quota: 500}, result{registered: 450}},
		"one is refused": {5, group{quota: 500, refused: instanceID(3)}, result{registered: 4, rejected: 1}},
		"at the quota":   {1, group{quota: 1}, result{registered: 1}},
		"over the quota": {5, group{quota: 3}, result{registered: 3, full: true}},
		"no replacement": {1, group{quota: 500, refused: instanceID(0)}, result{registered: 1, rejected: 1, staleKept: true}},
	} {
		g, sync := &c.group, NewSync(targets(c.nodes))
		g.set = NewSet()
		g.set.Registered["i-stale"] = nodefilter.Healthy
		err := slices.Concat(sync.Register(g), sync.Deregister(g)).Apply(t.Context(), awsapi.Writers{}).Err
		got := result{len(g.set.Registered), len(sync.Rejected), sync.Full, g.set.Registered["i-stale"] != ""}
		if got != c.want || (err != nil) != c.want.staleKept {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}
