package spec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func TestInputPastALimitIsRefusedAndStillChoosesNodes(t *testing.T) {
	const nlb = "type: nlb; target-node-labels: pool=edge; "
	for want, c := range map[string]struct {
		written string
		edit    edit
	}{
		"20000 entries are over the limit of 1000": {"target-group-attributes: " + numbered("k%d=v", 20000), ports(50)},
		"51 attributes are over the limit of 50":   {"listener-attributes.TCP-80: " + numbered("k%d=v", 51), nil},
		"over the limit of 1280 characters":        {"attributes: a=" + strings.Repeat("b", 1280), nil},
		"5000 ports are over the limit":            {"", ports(5000)},
		"502 annotations are over the limit of 500": {
			strings.ReplaceAll(numbered("k%d: v", 500), ",", "; "), nil,
		},
		"SourceRanges: 1001 entries": {"", func(s *v1.ServiceSpec, _ *cloudconfig.LoadBalancer) {
			s.LoadBalancerSourceRanges = slices.Repeat([]string{"192.0.2.0/24"}, 1001)
		}},
	} {
		s := parsed(nlb+c.written, c.edit)
		if err := s.Refusal(false); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 500 {
			t.Errorf("want a short refusal with %q, got %.600v", want, err)
		}
		if s.Nodes.Selector.String() != "pool=edge" || len(s.Warnings) > 0 {
			t.Errorf("%s: the selector is %v, with %d warnings", want, s.Nodes.Selector, len(s.Warnings))
		}
	}
}

// BenchmarkParse reads a usual Service, one ten times its size, and one far past the limits.
func BenchmarkParse(b *testing.B) {
	for _, size := range []struct{ ports, attributes, ranges int }{{5, 5, 10}, {50, 50, 100}, {50, 20000, 100}} {
		written := "type: nlb; target-group-attributes: " + numbered("key%d=v", size.attributes) + "; " +
			v1.AnnotationLoadBalancerSourceRangesKey + ": " + numbered("10.%d.0.0/16", size.ranges)
		b.Run(fmt.Sprintf("%+v", size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				parsed(written, ports(int32(size.ports)))
			}
		})
	}
}
