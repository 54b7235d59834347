package securitygroup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Own names a group that this controller makes.
type Own struct {
	Name, Description string
	// adoptUntagged is for groups from releases that tagged in a second call, and died between.
	adoptUntagged bool
	// LBCTags are those by which the AWS Load Balancer Controller would find it, or nil.
	LBCTags awsapi.Tags
}

// OwnGroup returns the group of a Service's load balancer. clusterName is --cluster-name.
func OwnGroup(kind spec.Kind, id ownership.LoadBalancer, clusterName string) Own {
	if kind == spec.Classic {
		return Own{
			Name:        classicNamePrefix + id.Name,
			Description: fmt.Sprintf("%s%s (%s)", classicDescriptionPrefix, id.Name, id.Service), adoptUntagged: true,
		}
	}
	return Own{
		Name: id.Class.Names.SecurityGroup(id.Identity, clusterName, id.Salt()), Description: networkDescription,
		LBCTags: id.ClassTags("ManagedLBSecurityGroup"),
	}
}

// In returns the group under the name that it has, if the AWS Load Balancer Controller made it.
func (o Own) In(groups Groups, cluster awsapi.Cluster) Own {
	if o.LBCTags == nil || groups.Named(o.Name) != nil {
		return o
	}
	for _, group := range groups {
		if o.isLBCs(group) && !cluster.Owns(group.Tags) {
			o.Name = group.Name
		}
	}
	return o
}

func (o Own) isLBCs(group *Group) bool {
	differing, _ := plan.CompareMaps(group.Tags, o.LBCTags)
	return o.LBCTags != nil && len(differing) == 0
}

// These strings are stored in AWS: never change one.
const (
	classicNamePrefix        = "k8s-elb-"
	classicDescriptionPrefix = "Security group for Kubernetes ELB "
	networkDescription       = "[k8s] Managed SecurityGroup for LoadBalancer"
)

// MadeFor reports whether the cluster made the group for a load balancer, and for which if the name tells.
func (g *Group) MadeFor(cluster awsapi.Cluster) (loadBalancer string, made bool) {
	// The AWS Load Balancer Controller names and describes its groups the same way.
	if _, theirs := g.Tags[awsapi.LBCClusterTag]; theirs || !cluster.Owns(g.Tags) {
		return "", false
	}
	name, ok := strings.CutPrefix(g.Name, classicNamePrefix)
	if ok && strings.HasPrefix(g.Description, classicDescriptionPrefix+name) {
		return name, true
	}
	return "", g.Description == networkDescription || g.Name == BackendGroup(cluster).Name
}

// IsALoadBalancersOwn reports whether some cluster made the group for one load balancer. A nil group is not.
func (g *Group) IsALoadBalancersOwn() bool {
	return g != nil && (g.Description == networkDescription ||
		(strings.HasPrefix(g.Name, classicNamePrefix) && strings.HasPrefix(g.Description, classicDescriptionPrefix)))
}

// Find returns the group if it exists and is this cluster's.
func (o Own) Find(groups Groups, cluster awsapi.Cluster) *Group {
	group := groups.Named(o.Name)
	if group == nil || cluster.Owns(group.Tags) || o.isLBCs(group) {
		return group
	}
	if o.adoptUntagged && group.Description == o.Description &&
		!slices.ContainsFunc(group.Tags.Keys(), awsapi.IsClusterTag) {
		return group
	}
	return nil
}

// Ingress returns the rules of a load balancer's own group.
func Ingress(s *spec.Spec) Rules {
	rules := Rules{}
	sources := slices.Clone(s.SecurityGroups.PrefixLists)
	for _, source := range s.Sources {
		sources = append(sources, source.String())
		if s.PathMTU {
			rules[pathMTU(source.String())] = ""
		}
	}
	for _, source := range sources {
		for _, listener := range s.Listeners {
			for _, protocol := range IPProtocols(listener.Protocol) {
				rules[onePort(protocol, listener.Port, source)] = ""
			}
		}
	}
	return rules
}

// IPProtocols returns what an ELB protocol runs over.
func IPProtocols(protocol traffic.Protocol) []string {
	switch protocol {
	case traffic.UDP:
		return []string{udp}
	case traffic.TCPUDP:
		return []string{tcp, udp}
	}
	return []string{tcp}
}

// Content is what an own group should hold.
type Content struct {
	Rules Rules
	// Tags go on a new group, and Edit on one that exists.
	Tags awsapi.Tags
	Edit tags.Edit
}

// Ensure returns the steps that make an own group and give it the content that it lacks.
func (o Own) Ensure(groups Groups, cluster awsapi.Cluster, want Content) (open, retag plan.Plan, err error) {
	group := o.Find(groups, cluster)
	switch {
	case group != nil:
		resource := tags.Resource{ID: group.ID, Name: o.String(), Have: group.Tags}
		retag = want.Edit.Steps(resource)
		if !cluster.Owns(group.Tags) && !o.isLBCs(group) {
			retag = append(retag, resource.Ensure(cluster.OwnerTags())...)
		}
	case groups.Named(o.Name) != nil:
		return nil, nil, fmt.Errorf("%s exists, but is not tagged %s=owned; rename or delete it, "+
			"or tag it if it is this cluster's", o, cluster.TagKey())
	default:
		group = &Group{}
		open = plan.Plan{{Action: plan.Create, Resource: o.String(), Operation: plan.Send(Create{o, want.Tags})}}
	}
	if missing := want.Rules.Without(group.Rules); len(missing) > 0 {
		open = append(open, authorize(o.String(), Authorize{o.Name, missing, group.surplus(want.Rules)}))
	}
	return open.Chained(), retag, nil
}

func (o Own) String() string { return "security group " + o.Name }

// Close returns the steps that revoke what an own group has beyond the wanted rules.
func (o Own) Close(groups Groups, cluster awsapi.Cluster, wanted Rules, path Path) plan.Plan {
	group := o.Find(groups, cluster)
	if group == nil {
		return nil
	}
	var steps plan.Plan
	toListeners := Path{Listeners: path.Listeners, AddressType: path.AddressType}
	for _, r := range toListeners.revocations(group.surplus(wanted), wanted) {
		step := r.step(o.String(), plan.Send(Revoke{group.ID, r.rules}))
		step.Interrupts = true
		if len(r.requires) == 0 {
			// Until it is done, clients whom the Service has shut out can connect.
			step.Importance = plan.Essential
		}
		steps = append(steps, step)
	}
	return steps
}

// surplus returns our rules on an own group that are not wanted. They have no
// description and name no group; any other is someone else's.
func (g *Group) surplus(wanted Rules) Rules {
	return g.Rules.ByAddress().Without(wanted).Where(func(_ Rule, description string) bool { return description == "" })
}

// Remove returns the step that deletes a group of ours.
func (g *Group) Remove() plan.Plan { return g.remove("") }

func (g *Group) remove(leftBy string) plan.Plan {
	return plan.Plan{{
		Action: plan.Delete, Resource: "security group " + g.Name, Changes: plan.Removed("id", g.ID),
		Operation: plan.Send(Delete{g.ID, leftBy}), Importance: plan.Cleanup,
	}}
}

// AdmitsPrefixList reports whether an own group has a rule of ours from one. A nil group has none.
func (g *Group) AdmitsPrefixList() bool {
	return g != nil && g.Rules.contains(func(rule Rule, description string) bool {
		return description == "" && strings.HasPrefix(rule.Source, "pl-")
	})
}
