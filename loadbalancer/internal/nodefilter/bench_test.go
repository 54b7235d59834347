package nodefilter

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

// BenchmarkFilter fails if ten times the nodes cost more than twelve times the time. A round is what one node
// change costs 50 Services: one reading of the nodes, and a decision each.
func BenchmarkFilter(b *testing.B) {
	for name, quota := range map[string]Quota{"default quota": {Total: 1000, PerZone: 500}, "raised quota": {Total: 5000}} {
		b.Run(name, func(b *testing.B) {
			small, large := filterRound(500, quota), filterRound(5000, quota)
			var smallTimes, largeTimes []time.Duration
			// Equal work in turns, so that a busy machine slows both sizes alike.
			for b.Loop() {
				smallTimes, largeTimes = append(smallTimes, timeOf(small, 10)), append(largeTimes, timeOf(large, 1))
			}
			smallMS, largeMS := slices.Min(smallTimes).Seconds()*1000, slices.Min(largeTimes).Seconds()*1000
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(smallMS, "ms/500-nodes")
			b.ReportMetric(largeMS, "ms/5000-nodes")
			b.ReportMetric(largeMS/smallMS, "times")
			if largeMS > 12*smallMS {
				b.Errorf("500 nodes take %.1f ms and 5,000 take %.1f ms: %.1f times as long, want at most 12", smallMS, largeMS, largeMS/smallMS)
			}
		})
	}
}

func timeOf(work func(), repeats int) time.Duration {
	began := time.Now()
	for range repeats {
		work()
	}
	return time.Since(began) / time.Duration(repeats)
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
	read := func() *Roster {
		return NewRoster(cloudconfig.NodeFilter{}, testCluster, nodes, func(id string) (*inventory.Instance, bool) { return instances[id], true })
	}
	in := Input{Quota: quota, Registered: map[string]Health{}}
	for node := range Evaluate(read(), in).Targets.Nodes() {
		in.Registered[node.InstanceID] = Healthy
	}
	return func() {
		roster := read()
		for range 50 {
			Evaluate(roster, in)
		}
	}
}
