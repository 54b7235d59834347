package securitygroup

import (
	"crypto/sha256"
	"fmt"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// BackendGroup returns the group that a cluster's NLBs share. It has no rules of
// its own: nodes admit it, so their rules do not grow with the number of Services.
func BackendGroup(cluster awsapi.Cluster) Own {
	return Own{
		Name:        fmt.Sprintf("k8s-nlb-backend-%.5x", sha256.Sum256([]byte(cluster.ID))),
		Description: "[k8s] Shared group by which nodes admit load balancers",
	}
}

// BackendRules returns the node rules of an NLB that carries the backend group.
// One rule serves all of Kubernetes's default node ports, on which nothing listens but Services.
func BackendRules(cluster awsapi.Cluster, backendRef string, listeners []spec.Listener) Rules {
	description := sharedDescription(cluster.ID)
	rules := Rules{pathMTU(backendRef): description}
	for _, listener := range listeners {
		open := func(protocol string, port int32) {
			rule := onePort(protocol, port, backendRef)
			if listener.TargetType != traffic.IP && defaultNodePorts.has(port) {
				rule = rule.on(defaultNodePorts)
			}
			rules[rule] = description
		}
		for _, protocol := range IPProtocols(listener.Backend) {
			open(protocol, listener.BackendPort)
		}
		open(tcp, listener.HealthPort())
	}
	return rules
}

// BackendRef returns the Ref of the backend group.
func (g Groups) BackendRef(cluster awsapi.Cluster) string { return g.Ref(BackendGroup(cluster).Name) }

// RemoveBackend returns the step that deletes the backend group, if the load balancer that is leaving it was
// its last user. undecided says that it stays until the other load balancers have been looked at.
func (n NodeRules) RemoveBackend(groups Groups, claims Claims) (steps plan.Plan, undecided bool) {
	group := BackendGroup(n.Cluster).Find(groups, n.Cluster)
	if group == nil || claims.OthersCarryBackend(n.Owner) {
		return nil, false
	}
	if n.FreeBackend == "" && claims.othersAreUnread(n.Owner) {
		return nil, true
	}
	return group.remove(n.Owner), false
}
