package securitygroup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// BackendGroup returns the group that a cluster's NLBs share. It has no rules of
// its own: nodes admit it, so their rules do not grow with the number of Services.
func BackendGroup(cluster awsapi.Cluster) Own {
	return Own{Name: fmt.Sprintf("k8s-nlb-backend-%.5x", sha256.Sum256([]byte(cluster.ID))), Description: "[k8s] Shared group by which nodes admit load balancers"}
}

type portRange struct{ from, to int32 }

// A cluster whose node ports lie outside Kubernetes's default range gets all unprivileged ports.
var (
	defaultNodePorts = portRange{30000, 32767}
	unprivileged     = portRange{1024, math.MaxUint16}
)

func (r portRange) has(port int32) bool { return r.from <= port && port <= r.to }

// BackendRules returns the node rules of an NLB that carries the backend group.
func BackendRules(cluster awsapi.Cluster, backendRef string, listeners []spec.Listener) Rules {
	description := sharedDescription(cluster.ID)
	rules := Rules{pathMTU(backendRef): description}
	for _, listener := range listeners {
		nodePorts := defaultNodePorts
		if !nodePorts.has(listener.NodePort) {
			nodePorts = unprivileged
		}
		open := func(protocol string, port int32) {
			if nodePorts.has(port) {
				rules[Rule{protocol, nodePorts.from, nodePorts.to, backendRef}] = description
			} else {
				rules[onePort(protocol, port, backendRef)] = description
			}
		}
		for _, protocol := range IPProtocols(listener.Backend) {
			open(protocol, listener.NodePort)
		}
		open(tcp, cmp.Or(listener.Health.Port, listener.NodePort))
	}
	return rules
}

// RemoveBackend returns the step that deletes the backend group, if the load
// balancer that is leaving it was its last user.
func (s *Store) RemoveBackend(groups Groups, need Need) (plan.Plan, error) {
	group := BackendGroup(s.cluster).Find(groups, s.cluster)
	if group == nil || s.backendUsedByOthers(need.Owner) {
		return nil, nil
	}
	if need.Undecided(allTraffic(group.ID)) {
		return nil, errUndecided
	}
	step := s.Remove(group)
	remove := step.Run
	step.Run = func(ctx context.Context, w awsapi.Writers) error {
		if s.backendUsedByOthers(need.Owner) {
			return nil
		}
		return remove(ctx, w)
	}
	return plan.Plan{step}, nil
}

// backendUse is the claim on the backend group itself.
var backendUse = placement{group: "backend"}

func (s *Store) backendUsedByOthers(owner string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, needs := range s.claims {
		if _, uses := needs[backendUse]; uses && other != owner {
			return true
		}
	}
	return false
}
