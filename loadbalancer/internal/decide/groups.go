package decide

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func (g *Goal) ownGroup(kind spec.Kind) securitygroup.Own {
	own := securitygroup.OwnGroup(kind, g.ID, g.ClusterName)
	if g.ID.Ordinal > 0 {
		return own
	}
	return own.In(g.Observed.SecurityGroups, g.ID.Cluster)
}

func (g *Goal) backendRef() string { return g.Observed.SecurityGroups.BackendRef(g.ID.Cluster) }

// chooseGroups sets the groups to attach, the primary one first.
func (g *Goal) chooseGroups(goal *balancer.Goal) error {
	asked, attached := goal.SecurityGroups, goal.Current.GroupIDs
	refs, err := g.askedGroups(asked, attached)
	switch {
	case err != nil:
		return err
	case goal.Kind == spec.Classic:
	case !goal.Current.Exists:
		if len(refs) > 0 && g.NLBGroupsDenied && g.canDoWithoutGroups() {
			goal.Warn(event.IgnoredSetting, "the NLB gets no security group, as IAM does not allow "+
				"ec2:GetSecurityGroupsForVpc; the nodes' rules keep out whom the Service does")
			refs = nil
		}
	case len(attached) == 0:
		if len(asked.Given)+len(asked.Extra) > 0 || asked.PrivateLink != "" {
			goal.Noted = append(goal.Noted, event.Warning{
				Reason: event.EditRefused, LeavesOpen: len(asked.Given) > 0,
				Message: "security group settings are not applied: an NLB made without a group " +
					"can never get one. " + spec.ReplacementHint,
			})
		}
		refs = nil
	case len(refs) == 0:
		if asked.Disabled {
			goal.Warn(event.EditRefused,
				"annotation disable-nlb-sg is not applied: an NLB cannot lose its last group. "+
					"%s", spec.ReplacementHint)
		}
		refs = attached
	}
	if goal.GroupRefs = refs; len(refs) > 0 {
		return nil
	}
	err = goal.CheckWithoutGroup()
	if errors.Is(err, spec.ErrSourcesNeedGroup) && !goal.RequiresSources && goal.Current.Exists {
		goal.Noted = append(goal.Noted, event.Warning{
			Reason: event.IgnoredSetting, Message: err.Error(), LeavesOpen: true,
		})
		return nil
	}
	return err
}

// canDoWithoutGroups reports whether an NLB without security groups is all that the Service and the config ask for.
func (g *Goal) canDoWithoutGroups() bool {
	writesNodeRules := g.Wanted.SecurityGroups.NodeRules == spec.WithNodeRules
	isAskedFor := g.Wanted.AsksForGroups() || g.Config.ManagedNLBSecurityGroups
	return writesNodeRules && !isAskedFor && g.Wanted.CheckWithoutGroup() == nil
}

func (g *Goal) askedGroups(asked spec.SecurityGroups, attached []string) ([]string, error) {
	groups := g.Observed.SecurityGroups
	var refs []string
	add := func(ref string) {
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	if asked.Own {
		add(groups.Ref(g.ownGroup(g.Wanted.Kind).Name))
	}
	for _, name := range slices.Concat(asked.Given, asked.Extra) {
		id, err := groups.Identify(name, attached)
		if err != nil && !slices.Contains(attached, name) {
			return nil, fmt.Errorf("%w in %s", err, g.ID.Cluster.VPCID)
		}
		add(id)
	}
	needsBackend := asked.Backend
	if lbcBackend := g.lbcBackendIn(attached); lbcBackend != "" && asked.Backend {
		add(lbcBackend)
		needsBackend = g.Observed.LBCStays
	}
	mayKeepBackend := asked.Backend || asked.NodeRules == spec.InheritedNodeRules
	if needsBackend || (mayKeepBackend && slices.Contains(attached, g.backendRef())) {
		add(g.backendRef())
	}
	return refs, nil
}

// attachedRefs returns a live load balancer's groups, the primary one first as far as the Service tells.
func (g *Goal) attachedRefs(lb balancer.LoadBalancer) []string {
	own := g.Observed.SecurityGroups.Ref(g.ownGroup(lb.Kind).Name)
	asked := g.Wanted.SecurityGroups
	preferred := slices.Concat([]string{own}, asked.Given, asked.Extra, slices.Sorted(slices.Values(lb.GroupIDs)))
	return slices.DeleteFunc(preferred, func(id string) bool { return !slices.Contains(lb.GroupIDs, id) })
}

// carries reports whether the load balancer is to carry a group of ours.
func (g *Goal) carries(own securitygroup.Own) bool {
	return g.balancer != nil && slices.Contains(g.balancer.GroupRefs, g.Observed.SecurityGroups.Ref(own.Name))
}

// ensureGroups returns the steps that make and fill the groups of ours that the load balancer is to carry.
func (g *Goal) ensureGroups(groups securitygroup.Groups) (open, retag plan.Plan, err error) {
	cluster := g.ID.Cluster
	if own := g.ownGroup(g.Wanted.Kind); g.carries(own) {
		content := securitygroup.Content{
			Rules: securitygroup.Ingress(g.Wanted),
			Tags:  g.Wanted.TagsWith(cluster.OwnerTags(), own.LBCTags),
			Edit:  g.balancer.TagEdit,
		}
		open, retag, err = own.Ensure(groups, cluster, content)
		err = errors.Join(content.Rules.CheckLimit(groups.Named(own.Name), g.Config.RulesPerSecurityGroup), err)
	}
	if backend := securitygroup.BackendGroup(cluster); g.carries(backend) {
		create, _, backendErr := backend.Ensure(groups, cluster, securitygroup.Content{Tags: cluster.OwnerTags()})
		open, err = append(open, create...), errors.Join(err, backendErr)
	}
	return open, retag, err
}
