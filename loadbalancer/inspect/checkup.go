package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// Status grades a Finding.
type Status string

// The grades. Skipped is for what could not be checked.
const (
	OK      Status = "ok"
	Warn    Status = "warn"
	Fail    Status = "fail"
	Skipped Status = "skip"
)

// Finding is one result of a checkup. Its JSON is a stable format.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Check collects the findings on one subject.
type Check struct {
	Name     string
	Findings []Finding
}

// Add records a finding.
func (c *Check) Add(status Status, message, fix string) {
	c.Findings = append(c.Findings, Finding{c.Name, status, message, fix})
}

// Otherwise records that all is well, unless something has been found.
func (c *Check) Otherwise(message string) {
	if len(c.Findings) == 0 {
		c.Add(OK, message, "")
	}
}

// addFor records a finding about the named things, if there are any.
func (c *Check) addFor(names []string, status Status, message, fix string) {
	const shown = 3
	if len(names) == 0 {
		return
	}
	slices.Sort(names)
	if len(names) > shown+1 {
		names = append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	c.Add(status, message+": "+strings.Join(names, ", "), fix)
}

type checkup struct {
	*Inspector
	// instances are by Node name, and nil for one that EC2 does not show.
	instances map[string]*inventory.Instance
}

// Checkup checks subnets, nodes, quotas, who may connect, and holds.
// Without view.Kubernetes it checks what AWS alone shows.
func Checkup(ctx context.Context, view View) []Finding {
	c := checkup{newInspector(view), map[string]*inventory.Instance{}}
	var findings []Finding
	run := func(name string, examine func(context.Context, *Check) error) {
		check := Check{Name: name}
		if err := examine(ctx, &check); err != nil {
			check.Add(Fail, awsapi.Brief(err).Error(),
				"Allow this read, or correct Region and VPC in the cloud config.")
		}
		findings = append(findings, check.Findings...)
	}
	run("nodes", c.checkNodes)
	run("subnets", c.checkSubnets)
	run("quotas", c.checkQuotas)
	run("access", c.checkAccess)
	run("draining", c.checkHolds)
	run("takeover", c.checkTakeover)
	run("bindings", c.checkBindings)
	return findings
}

func (c checkup) checkNodes(ctx context.Context, check *Check) error {
	if c.view.Kubernetes == nil {
		check.Add(Skipped, "Nodes and their zones and targets are not checked without Kubernetes",
			"Fix the rbac finding first.")
		return nil
	}
	if err := c.readCluster(ctx); err != nil {
		c.services = nil
		return err
	}
	for _, node := range c.nodes {
		if kind, id := providerid.Parse(node.Spec.ProviderID); kind == providerid.EC2 {
			c.instances[node.Name], _ = c.kube.Nodes.Inventory.Lookup(id)
		}
	}
	groups, err := c.observer.SecurityGroups.Read(ctx, c.kube.Nodes.GroupIDs()...)
	if err == nil {
		c.judgeNodes(check, groups)
	}
	return err
}

func (c checkup) judgeNodes(check *Check, groups securitygroup.Groups) {
	cluster := c.view.Cluster
	var unknown, elsewhere, untagged, ambiguous []string
	for name, instance := range c.instances {
		switch {
		case instance == nil || instance.VPCID == "":
			unknown = append(unknown, name)
		case instance.VPCID != cluster.VPCID:
			elsewhere = append(elsewhere, name)
		case !cluster.Includes(instance.Tags):
			untagged = append(untagged, name)
		default:
			if _, chosen := groups.GroupOf(cluster, instance.SecurityGroupIDs); !chosen &&
				!c.view.Config.LoadBalancer.DisableNodeRules {
				ambiguous = append(ambiguous, name)
			}
		}
	}
	check.addFor(unknown, Warn, "EC2 shows no live instance for these nodes",
		"Delete the Nodes if they are gone; otherwise check Region and the AWS account.")
	check.addFor(elsewhere, Fail, "These nodes get no traffic, being outside "+cluster.VPCID,
		"Correct VPC in the cloud config, or launch them in that VPC.")
	check.addFor(untagged, Fail, "These nodes get no traffic, as their instances lack the cluster tag",
		"Tag the instances "+cluster.TagKey()+"=owned.")
	check.addFor(ambiguous, Fail, "No one security group can be chosen to take the rules of these nodes",
		"Put the tag "+cluster.TagKey()+" on one of each instance's groups.")
	check.Otherwise(fmt.Sprintf("Nodes on EC2: %d, none with a fault in its tags or security groups", len(c.instances)))
}

// fewAddresses is twice what ELB needs, to warn before a subnet stops being chosen.
const fewAddresses = 16

func (c checkup) checkSubnets(ctx context.Context, check *Check) error {
	all, topology, err := c.observer.Subnets.Read(ctx)
	if err != nil {
		return err
	}
	// A private cluster is right to have no public subnet.
	c.checkDiscovery(check, all, topology, false, Warn)
	c.checkDiscovery(check, all, topology, true, Fail)
	var crowded []string
	for _, subnet := range all {
		if subnet.FreeAddresses < fewAddresses && subnet.CIDR.IsValid() && !c.view.Cluster.IsForeign(subnet.Tags) {
			crowded = append(crowded, fmt.Sprintf("%s (%d)", subnet.ID, subnet.FreeAddresses))
		}
	}
	check.addFor(crowded, Warn, "Few addresses are free in these subnets",
		"Keep at least 8 free for ELB, or add a larger subnet in the zone.")
	return nil
}

func (c checkup) checkDiscovery(
	check *Check, all subnets.Subnets, topology subnets.Topology, internal bool, ifNone Status,
) {
	balancers, subnet := "Internet-facing load balancers", "public subnet"
	if internal {
		balancers, subnet = "Internal load balancers", "subnet"
	}
	chosen, err := subnets.Discover(all, topology, subnets.Request{
		Cluster: c.view.Cluster, Internal: internal,
		AsIncumbent: c.view.Config.LoadBalancer.Profile == cloudconfig.ProfileCompatible,
	})
	if err != nil {
		check.Add(ifNone, balancers+" find no subnet", "Add a "+subnet+", since "+err.Error()+".")
		return
	}
	var places []string
	for _, one := range chosen {
		places = append(places, one.ID+" ("+one.Zone+")")
	}
	check.Add(OK, balancers+" go in "+strings.Join(places, ", "), "")
	uncovered := sets.New[string]()
	for _, instance := range c.instances {
		if instance != nil && instance.VPCID == c.view.Cluster.VPCID && !chosen.HasZone(instance.Zone) {
			uncovered.Insert(instance.Zone)
		}
	}
	check.addFor(sets.List(uncovered), Warn, balancers+" find no subnet in these zones, which have nodes",
		"Add a "+subnet+" in each, with the tag "+c.view.Cluster.TagKey()+" or no cluster's tag.")
}
