package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// AWS's default quotas for one region. An account's own may be higher, so passing one fails nothing.
const (
	classicPerRegion = 20
	nlbsPerRegion    = 50
	// nearlyFull is the percentage of a quota past which a checkup warns.
	nearlyFull = 80
)

func (c checkup) checkQuotas(ctx context.Context, check *Check) error {
	for _, examine := range []func(context.Context, *Check) error{
		c.checkRuleQuota, c.checkTargetQuota, c.checkBalancerQuotas,
	} {
		if err := examine(ctx, check); err != nil {
			return err
		}
	}
	return nil
}

func (c checkup) checkRuleQuota(ctx context.Context, check *Check) error {
	groups, err := c.observer.SecurityGroups.Read(ctx)
	if err != nil {
		return err
	}
	onNodes := map[string]bool{}
	for _, instance := range c.instances {
		if instance != nil {
			id, chosen := groups.GroupOf(c.view.Cluster, instance.SecurityGroupIDs)
			onNodes[id] = onNodes[id] || chosen
		}
	}
	limit := c.view.Config.LoadBalancer.RulesPerSecurityGroup
	var full, filling []string
	for id, group := range groups {
		switch {
		case !onNodes[id] && !c.view.Cluster.Includes(group.Tags):
		case onNodes[id] && !c.view.Config.LoadBalancer.DisableNodeRules && group.Rules.QuotaUse() == limit:
			// More than the limit shows a raised quota.
			full = append(full, id)
		case group.Rules.QuotaUse() > limit*nearlyFull/100:
			filling = append(filling, id)
		}
	}
	const fix = "Remove rules (see orphans), " +
		"or raise the VPC quota of rules per security group and set RulesPerSecurityGroup to match."
	check.addFor(full, Fail, fmt.Sprintf("These node groups have all %d rules, so no load balancer can add one", limit),
		fix)
	check.addFor(filling, Warn,
		fmt.Sprintf("These security groups have over %d%% of their %d rules", nearlyFull, limit), fix)
	if len(full)+len(filling) == 0 {
		check.Add(OK, fmt.Sprintf("No security group of the cluster is near %d rules", limit), "")
	}
	return nil
}

func (c checkup) checkTargetQuota(ctx context.Context, check *Check) error {
	explanations := c.Explain(ctx, c.Services())
	var capped []string
	for _, explanation := range explanations {
		if explanation.Error != "" {
			return errors.New(explanation.Service + ": " + explanation.Error)
		}
		overQuota := func(node NodeVerdict) bool { return node.Reason == string(nodefilter.OverQuota) && !node.Target }
		if slices.ContainsFunc(explanation.Nodes, overQuota) {
			capped = append(capped, explanation.Service)
		}
	}
	check.addFor(capped, Warn, "These Services have more nodes than they may have targets",
		"Narrow them with target-node-selector, or raise ELB's quota and MaxTargets.")
	if len(explanations) > 0 && len(capped) == 0 {
		check.Add(OK, "Every Service has room for its targets", "")
	}
	return nil
}

func (c checkup) checkBalancerQuotas(ctx context.Context, check *Check) error {
	classic, err := c.observer.Classic.List(ctx)
	if err != nil {
		return err
	}
	network, err := c.observer.Network.List(ctx)
	if err != nil {
		return err
	}
	network.All = slices.DeleteFunc(network.All, nlb.IsOtherType)
	checkCount(check, "Classic load balancers", len(classic.All), classicPerRegion)
	checkCount(check, "Network Load Balancers", len(network.All), nlbsPerRegion)
	return nil
}

func checkCount(check *Check, what string, count, quota int) {
	message := fmt.Sprintf("%s in the region: %d; the default quota is %d", what, count, quota)
	if count*100 > quota*nearlyFull {
		check.Add(Warn, message, "See in Service Quotas that the account's is higher, or delete what orphans lists.")
	} else {
		check.Add(OK, message, "")
	}
}
