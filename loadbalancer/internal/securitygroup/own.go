package securitygroup

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/tags"
)

// Own names a group that this controller makes.
type Own struct {
	Name, Description string
	// adoptUntagged is for groups from releases that tagged in a second call, and died between.
	adoptUntagged bool
}

// OwnGroup returns the group of a Service's load balancer. clusterName is --cluster-name.
func OwnGroup(kind spec.Kind, id spec.Identity, clusterName string) Own {
	if kind == spec.Classic {
		return Own{classicNamePrefix + id.Name, fmt.Sprintf("%s%s (%s)", classicDescriptionPrefix, id.Name, id.Service), true}
	}
	digest := sha256.Sum256([]byte(clusterName + id.Service.Name + id.Service.Namespace + string(id.UID)))
	return Own{Name: fmt.Sprintf("%s%.5x", id.NamePrefix(), digest), Description: networkDescription}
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
	if _, theirs := g.Tags["elbv2.k8s.aws/cluster"]; theirs || !cluster.Owns(g.Tags) {
		return "", false
	}
	if name, ok := strings.CutPrefix(g.Name, classicNamePrefix); ok && strings.HasPrefix(g.Description, classicDescriptionPrefix+name) {
		return name, true
	}
	return "", g.Description == networkDescription || g.Name == BackendGroup(cluster).Name
}

// Find returns the group if it exists and is this cluster's.
func (o Own) Find(groups Groups, cluster awsapi.Cluster) *Group {
	group := groups.Named(o.Name)
	if group == nil || cluster.Owns(group.Tags) {
		return group
	}
	if o.adoptUntagged && group.Description == o.Description && !slices.ContainsFunc(group.Tags.Keys(), awsapi.IsClusterTag) {
		return group
	}
	return nil
}

// Ingress returns the rules of a load balancer's own group.
func Ingress(s *spec.Spec) Rules {
	rules := Rules{}
	sources := slices.Clone(s.Groups.PrefixLists)
	for _, source := range s.Sources {
		sources, rules[pathMTU(source.String())] = append(sources, source.String()), ""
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
func IPProtocols(protocol spec.Protocol) []string {
	switch protocol {
	case spec.UDP:
		return []string{udp}
	case spec.TCPUDP:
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

// Ensure returns the steps that make an own group and give it its content.
func (s *Store) Ensure(groups Groups, own Own, want Content) (plan.Plan, error) {
	resource := "security group " + own.Name
	var steps plan.Plan
	group := own.Find(groups, s.cluster)
	switch {
	case group != nil:
		steps = s.retag(group, resource, want.Edit)
	case groups.Named(own.Name) != nil:
		return nil, fmt.Errorf("%s exists, but is not tagged %s=owned; rename or delete it, or tag it if it is this cluster's", resource, s.cluster.TagKey())
	default:
		group = &Group{}
		steps = plan.Plan{{Action: plan.Create, Resource: resource, Run: func(ctx context.Context, w awsapi.Writers) error { return s.create(ctx, w, own, want.Tags) }}}
	}
	missing := want.Rules.where(func(rule Rule, _ string) bool { return !group.Rules.Has(rule) })
	// Our rules here have no description and name no group; any other is someone else's.
	surplus := group.Rules.where(func(rule Rule, description string) bool {
		return description == "" && !rule.fromGroup() && !want.Rules.Has(rule)
	})
	if len(missing) > 0 {
		steps = append(steps, plan.Step{
			Action: plan.Authorize, Resource: resource, Changes: plan.Added("rule", missing.Sorted()...),
			Run: func(ctx context.Context, w awsapi.Writers) error {
				err := s.authorize(ctx, w, own.Name, missing)
				if awsapi.IsRuleQuota(err) && len(surplus) > 0 {
					// The old and the new rules do not fit together, so the old go first after all.
					if err = s.revoke(ctx, w, group.ID, surplus); err == nil {
						clear(surplus)
						err = s.authorize(ctx, w, own.Name, missing)
					}
				}
				return err
			},
		})
	}
	if len(surplus) > 0 {
		steps = append(steps, plan.Step{
			Action: plan.Revoke, Resource: resource, Changes: plan.Removed("rule", surplus.Sorted()...), Interrupts: true,
			Run: func(ctx context.Context, w awsapi.Writers) error {
				return s.revoke(ctx, w, group.ID, maps.Clone(surplus))
			},
		})
	}
	return steps, nil
}

// create lets only one of the Services that plan to make a shared group do so.
func (s *Store) create(ctx context.Context, w awsapi.Writers, own Own, tags awsapi.Tags) error {
	_, err, _ := s.creating.Do(own.Name, func() (any, error) {
		if own.Find(s.Current(), s.cluster) != nil {
			return nil, nil
		}
		return nil, s.createNow(ctx, w, own, tags)
	})
	return err
}

func (s *Store) createNow(ctx context.Context, w awsapi.Writers, own Own, tags awsapi.Tags) error {
	created, err := w.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		GroupName: &own.Name, Description: &own.Description, VpcId: &s.cluster.VPCID,
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeSecurityGroup, Tags: tags.EC2()}},
	})
	return s.wrote(err, func(groups Groups) {
		if id := aws.ToString(created.GroupId); groups[id] == nil {
			groups[id] = &Group{ID: id, Name: own.Name, Description: own.Description, Tags: tags, Rules: Rules{}}
		}
	})
}

func (s *Store) retag(group *Group, resource string, edit tags.Edit) plan.Plan {
	add := func(ctx context.Context, w awsapi.Writers, tags awsapi.Tags) error {
		_, err := w.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{group.ID}, Tags: tags.EC2()})
		return s.wrote(err, editing(group.ID, func(group *Group) { maps.Copy(group.Tags, tags) }))
	}
	remove := func(ctx context.Context, w awsapi.Writers, keys []string) error {
		input := &ec2.DeleteTagsInput{Resources: []string{group.ID}}
		for _, key := range keys {
			input.Tags = append(input.Tags, ec2types.Tag{Key: &key})
		}
		_, err := w.EC2.DeleteTags(ctx, input)
		return s.wrote(err, editing(group.ID, func(group *Group) {
			maps.DeleteFunc(group.Tags, func(key, _ string) bool { return slices.Contains(keys, key) })
		}))
	}
	steps := edit.Steps(tags.Resource{Name: resource, Have: group.Tags, Add: add, Remove: remove})
	if owner, changes := plan.CompareMaps(group.Tags, s.cluster.OwnerTags()); !s.cluster.Owns(group.Tags) {
		steps = append(steps, plan.Step{
			Action: plan.Update, Resource: "tags of " + resource, Changes: changes,
			Run: func(ctx context.Context, w awsapi.Writers) error { return add(ctx, w, owner) },
		})
	}
	return steps
}

// Remove returns the step that deletes a group of ours.
func (s *Store) Remove(group *Group) plan.Step {
	return plan.Step{
		Action: plan.Delete, Resource: "security group " + group.Name, Changes: plan.Removed("id", group.ID), Cleanup: true,
		Run: func(ctx context.Context, w awsapi.Writers) error {
			_, err := w.EC2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &group.ID})
			if awsapi.IsInUse(err) {
				return fmt.Errorf("%s is held by %s: %w", group.ID, s.holder(group.ID), err)
			}
			return s.wrote(awsapi.Ignore(awsapi.IsNotFound, err), func(groups Groups) { delete(groups, group.ID) })
		},
	}
}

func (s *Store) holder(id string) string {
	if others := s.Current().admitting(id); len(others) > 0 {
		return "a rule in " + strings.Join(others, ", ")
	}
	return "a network interface, most likely the load balancer's, which AWS releases within minutes"
}
