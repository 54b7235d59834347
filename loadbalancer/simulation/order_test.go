package simulation

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// These scenarios block a step that would make a later one safe.

const (
	office, partner = "192.0.2.0/24", "198.51.100.0/24"
	nodePort        = 31080
	healthPort      = 10256
	// nextDriftCheck allows for a denial being remembered until just after a check.
	nextDriftCheck = 25 * time.Minute
)

// ownHealthPort keeps the health check's rules apart from those for traffic.
var ownHealthPort = together(ports(tcp(80, nodePort)), annotate("healthcheck-port", "10256"))

func TestRulesFollowClientIPPreservationAsItIs(t *testing.T) {
	const key = "preserve_client_ip.enabled"
	preserve := func(value string) serviceEdit { return annotate("target-group-attributes", key+"="+value) }
	for _, denied := range []string{"ModifyTargetGroupAttributes", "DescribeTargetGroupAttributes"} {
		for _, edit := range [][2]string{{"true", "false"}, {"false", "true"}} {
			for where, newGroup := range map[string]bool{"old group": false, "new group": true} {
				simulate(t, denied+" denied/to "+edit[1]+"/"+where, func(r *rig) {
					subnet, group := r.aws.PublicSubnets[0], r.aws.NodeSecurityGroup
					peers := map[string]string{"true": office, "false": r.subnetCIDR(subnet)}
					r.provide("web", asNLBWithoutGroup, ownHealthPort, sources(office), subnets(subnet))
					if edit[0] == "false" {
						r.editService("web", preserve("false"))
						r.quiet()
					}
					attribute := func() string { return r.nlb("web").TargetGroups[0].Attributes[key] }
					carriesTraffic := func(group string) condition {
						return func() error { return r.admits(group, nodePort, peers[attribute()])() }
					}
					if !newGroup {
						r.always(carriesTraffic(group))
					}

					r.deny(denied)
					r.editService("web", preserve(edit[1]))
					r.quiet()
					if newGroup {
						group = r.addNodeInNewGroup("w3")
						r.quiet()
						r.always(r.isTarget("web", "w3"), carriesTraffic(group))
					}
					r.sleep(nextDriftCheck)
					r.restart()
					r.quiet()

					r.deny()
					changed := func() error { return errorIf(attribute() != edit[1], "%s is still %s", key, edit[0]) }
					r.within(nextDriftCheck, changed)
					r.within(time.Minute, r.shutsOut(group, nodePort, peers[edit[0]]))
				})
			}
		}
	}
}

func TestSetSubnetsDenied(t *testing.T) {
	simulate(t, "the old subnet keeps its rules", func(r *rig) {
		a, b, c := r.aws.PublicSubnets[0], r.aws.PublicSubnets[1], r.aws.PublicSubnets[2]
		cidrs, group := map[string]string{}, r.aws.NodeSecurityGroup
		for _, id := range r.aws.PublicSubnets {
			cidrs[id] = r.subnetCIDR(id)
		}
		r.provide("web", asNLBWithoutGroup, ownHealthPort, sources(office), subnets(a, b))
		r.always(func() error {
			var in []string
			for _, mapping := range r.nlb("web").Subnets {
				in = append(in, cidrs[mapping.SubnetID])
			}
			return r.admits(group, healthPort, in...)()
		})
		r.deny("SetSubnets")
		r.editService("web", subnets(a, c))
		r.sleep(nextDriftCheck)
		r.restart()
		r.quiet()
		r.deny()
		r.within(nextDriftCheck, r.admits(group, healthPort, cidrs[c]), r.shutsOut(group, healthPort, cidrs[b]))
	})
	kinds := map[string]serviceEdit{"nodes": asNLBWithoutGroup, "own group": together(asNLB, fullProfile)}
	for name, kind := range kinds {
		simulate(t, "a dropped source still goes from the "+name, func(r *rig) {
			a, b, c := r.aws.PublicSubnets[0], r.aws.PublicSubnets[1], r.aws.PublicSubnets[2]
			r.provide("web", kind, ownHealthPort, sources(office, partner), subnets(a, b))
			group, port := r.aws.NodeSecurityGroup, int32(nodePort)
			if name == "own group" {
				group, port = r.ownGroup("web"), 80
			}
			r.want(r.admits(group, port, partner))
			r.always(r.admits(group, port, office))
			r.deny("SetSubnets")
			r.editService("web", subnets(a, c))
			r.quiet()
			r.editService("web", sources(office))
			r.within(30*time.Second, r.shutsOut(group, port, partner))
		})
	}
}

// ownGroup returns the group that admits the clients. An NLB's backend group has no rules.
func (r *rig) ownGroup(service string) string {
	groups := r.balancer(service).groups
	at := slices.IndexFunc(groups, func(id string) bool { return len(r.aws.Rules(id)) > 0 })
	if at < 0 {
		r.fatalf("%s has no group with rules", service)
	}
	return groups[at]
}

// blocks are the ways to keep an operation from succeeding.
var blocks = map[string]func(r *rig, operation string){
	"denied":  func(r *rig, operation string) { r.deny(operation) },
	"failing": func(r *rig, operation string) { r.inject(fake.On(operation, fake.Fail("InternalFailure"))) },
}

func (r *rig) unblock() {
	r.deny()
	r.inject(nil)
}

func TestOldPortServesUntilTheNewListenerExists(t *testing.T) {
	for name, block := range blocks {
		simulateBothKinds(t, name, func(r *rig, kind serviceEdit) {
			r.provide("web", kind, fullProfile, sources(office), ports(tcp(80, nodePort)))
			own := r.ownGroup("web")
			release := r.always(r.listensOn("web", 80), r.admits(own, 80, office), r.isTarget("web", "w1", 80))
			create := "CreateListener"
			if r.balancer("web").classic {
				create = "CreateLoadBalancerListeners"
			}
			block(r, create)
			r.editService("web", ports(tcp(81, nodePort)))
			r.sleep(nextDriftCheck)
			release()
			r.unblock()
			r.within(nextDriftCheck, r.listensOn("web", 81), r.admits(own, 81, office), r.shutsOut(own, 80, office))
		})
	}
}

func TestIPv6ClientsAreAdmittedWhileTheNLBIsDualStack(t *testing.T) {
	for name, block := range blocks {
		simulate(t, name, func(r *rig) {
			r.provide("web", asNLB, fullProfile, families(v1.IPv4Protocol), annotate("ip-address-type", "dualstack"))
			own := r.ownGroup("web")
			r.always(func() error {
				if r.nlb("web").IPAddressType == "ipv4" {
					return nil
				}
				return r.admits(own, 80, "::/0")()
			})
			block(r, "SetIpAddressType")
			r.editService("web", annotate("ip-address-type", "ipv4"))
			r.sleep(nextDriftCheck)
			r.unblock()
			r.within(nextDriftCheck, r.shutsOut(own, 80, "::/0"))
		})
	}
}

func TestNodesAdmitAClassicLoadBalancersGroupUntilItIsReplaced(t *testing.T) {
	for name, block := range blocks {
		simulate(t, name, func(r *rig) {
			r.provide("web", asClassic, ports(tcp(80, nodePort)))
			own, operators, nodes := r.ownGroup("web"), r.addGroup("operators", nil), r.aws.NodeSecurityGroup
			r.always(func() error { return r.admits(nodes, nodePort, r.balancer("web").groups...)() })
			block(r, "ApplySecurityGroupsToLoadBalancer")
			r.editService("web", annotate("security-groups", operators))
			r.quiet()
			group := r.addNodeInNewGroup("w3")
			r.sleep(nextDriftCheck)
			r.want(r.isTarget("web", "w3"), r.admits(group, nodePort, own))
			r.unblock()
			r.within(nextDriftCheck, r.admits(nodes, nodePort, operators), r.shutsOut(nodes, nodePort, own))
		})
	}
}
