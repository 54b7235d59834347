package targets

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/podfilter"
)

// None is the Backend of target groups that are being given up. No safety rule keeps a target in them.
type None struct{}

// Reads implements Backend.
func (None) Reads() EndpointUse { return NoEndpoints }

// Choose implements Backend.
func (None) Choose(in Input) Choice {
	registered := in.Groups.Registered()
	in.Endpoints = []podfilter.Endpoint{}
	return Choice{
		Verdicts: noVerdicts{&PodVerdicts{in: in}}, Nodes: in.Nodes, Leaving: sets.List(registered),
		registered: registered.Len(),
	}
}

// noVerdicts are those of a Service without pods, but for what leaves.
type noVerdicts struct{ *PodVerdicts }

func (noVerdicts) changeOf(group TargetGroup) Change {
	return Change{surplus: slices.Collect(maps.Keys(group.Members.Registered))}
}
