package targetgroupbinding

import (
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// owner implements binding.Owner.
type owner struct {
	object  *Object
	cluster awsapi.Cluster
	config  cloudconfig.LoadBalancer
}

// NoNodeRules says only which rules are a binding's.
func NoNodeRules(object *Object, cluster awsapi.Cluster) securitygroup.NodeRules {
	return securitygroup.NodeRules{Cluster: cluster, Owner: object.OwnerName()}
}

// NodeRules opens, of the ports that the binding lists, only those of its targets and its health check.
// The targets' security groups are the whole cluster's, so a namespace must not open whatever it likes.
func (o owner) NodeRules(e binding.Evaluation) securitygroup.NodeRules {
	var openings []securitygroup.Opening
	for _, group := range e.Observed.Groups {
		inUse := group.Members.Ports().Insert(e.Targets.PortsBehind(group.ServicePort, group.Port)...)
		for _, rule := range o.object.Spec.Networking.Ingress {
			openings = append(openings, rule.openings(inUse, group.Health.Port)...)
		}
	}
	rules := NoNodeRules(o.object, o.cluster)
	rules.Rules = e.Observed.SecurityGroups.BindingRules(rules.Owner, openings, e.Behind)
	rules.RuleQuota = o.config.RulesPerSecurityGroup
	return rules
}

// openings takes 0 for a health check on the targets' own ports.
func (r IngressRule) openings(targetPorts sets.Set[int32], healthPort int32) (openings []securitygroup.Opening) {
	if len(r.Ports) == 0 {
		r.Ports = []Port{{}}
	}
	for _, listed := range r.Ports {
		ports := targetPorts.Clone()
		if listed.Protocol != traffic.UDP && healthPort != 0 {
			ports.Insert(healthPort)
		}
		if listed.Port != nil && listed.Port.Type == intstr.Int {
			ports = ports.Intersection(sets.New(listed.Port.IntVal))
		}
		for _, peer := range r.From {
			source, err := peer.source()
			for port := range ports {
				if err == nil {
					openings = append(openings,
						securitygroup.Opening{UDP: listed.Protocol == traffic.UDP, Port: port, Source: source})
				}
			}
		}
	}
	return openings
}

// Prove has nothing to add: Bind makes no binding without proof, and its steps touch only its group and its rules.
func (owner) Prove(plan.Plan, securitygroup.NodeRules, securitygroup.Groups) error { return nil }
