package nodefilter

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

// BenchmarkFilter fails if ten times the nodes cost more than twelve times the time. A round is what one node
// change costs 50 Services: one reading of the nodes, and a decision each.
func BenchmarkFilter(b *testing.B) {
	for name, quota := range map[string]Quota{
		"default quota": {Total: 1000, PerZone: 500}, "raised quota": {Total: 5000},
	} {
		b.Run(name, func(b *testing.B) {
			small, large := filterRound(500, quota), filterRound(5000, quota)
			var smallMS, largeMS, ratios []float64
			// Equal work in turns, so that a busy machine slows both sizes alike.
			for b.Loop() {
				few, many := millisecondsOf(small, 10), millisecondsOf(large, 1)
				smallMS, largeMS, ratios = append(smallMS, few), append(largeMS, many), append(ratios, many/few)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(smallMS), "ms/500-nodes")
			b.ReportMetric(median(largeMS), "ms/5000-nodes")
			b.ReportMetric(median(ratios), "times")
			if median(ratios) > 12 {
				b.Errorf("5,000 nodes take %.1f times as long as 500, want at most 12", median(ratios))
			}
		})
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func millisecondsOf(work func(), repeats int) float64 {
	began := time.Now()
	for range repeats {
		work()
	}
	return time.Since(began).Seconds() * 1000 / float64(repeats)
}

func filterRound(count int, quota Quota) func() {
	var nodes []*v1.Node
	instances := map[string]*inventory.Instance{}
	for _, m := range fleet(count) {
		for i := range 20 {
			label(fmt.Sprint("node.example.com/label-", i), "value")(m)
		}
		nodes, instances[m.instance.ID] = append(nodes, &m.node), &m.instance
	}
	read := func() *NodeList {
		return NewNodeList(cloudconfig.NodeFilter{}, testCluster, nodes, func(id string) (*inventory.Instance, bool) {
			return instances[id], true
		})
	}
	in := Input{Quota: quota, Registered: sets.New[string]()}
	for node := range Evaluate(read(), in).Targets.Nodes() {
		in.Registered.Insert(node.InstanceID)
	}
	return func() {
		nodeList := read()
		for range 50 {
			Evaluate(nodeList, in)
		}
	}
}
