package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// configure restarts the controller with these keys of [LoadBalancer].
func (r *rig) configure(keys ...string) {
	var err error
	r.config, _, err = cloudconfig.Read(strings.NewReader("[LoadBalancer]\n" + strings.Join(keys, "\n")))
	r.must(err)
	r.restart()
}

func simulateClasses(t *testing.T, name string, scenario func(r *rig)) {
	simulate(t, name, func(r *rig) {
		r.configure("Classes = " + lbcClass)
		scenario(r)
	})
}

// isA takes a kind and a scheme, such as "NLB internal".
func (r *rig) isA(service, want string) condition {
	return func() error {
		got := "NLB " + string(r.nlb(service).Scheme)
		if lb, exists := r.aws.Classic(r.balancerName(service)); exists {
			got = "Classic " + lb.Scheme
		}
		return errors.Join(errorIf(got != want, "%s is %s", service, got),
			r.conditionIs(service, "LoadBalancerSynced", "Synced", "")())
	}
}

func TestDefaultKindAndScheme(t *testing.T) {
	simulateClasses(t, "with LBC's class", func(r *rig) {
		r.provide("plain")
		r.provide("public", annotate("scheme", "internet-facing"))
		r.provide("classic", annotate("type", "classic"), annotate("internal", "false"))
		r.want(r.isA("plain", "NLB internal"), r.isA("public", "NLB internet-facing"),
			r.isA("classic", "Classic internet-facing"))
	})
	for name, edit := range map[string]serviceEdit{"with its record": func(*v1.Service) {}, "without": withoutRecord} {
		simulate(t, "a live one stays as it is, "+name, func(r *rig) {
			r.provide("old", replaces)
			r.whileDown("old", edit)
			r.configure("DefaultType = nlb", "DefaultScheme = internal")
			r.provide("new", replaces)
			r.whileDown("new", edit)
			r.quiet()
			r.configure()
			r.sleep(15 * time.Minute)
			r.want(r.isA("old", "Classic internet-facing"), r.isA("new", "NLB internal"), r.loadBalancersAre(2))
		})
	}
	simulate(t, "a successor has the defaults of the one before", func(r *rig) {
		r.provide("web", replaces)
		r.configure("DefaultType = nlb", "DefaultScheme = internal")
		r.editService("web", asNLB)
		r.sleep(5 * time.Minute)
		r.want(r.isA("web", "NLB internet-facing"))
		r.editService("web", unannotate("type"))
		r.sleep(5 * time.Minute)
		r.want(r.isA("web", "Classic internet-facing"))
	})
	simulate(t, "a restore gets the old one back", func(r *rig) {
		r.provide("web")
		hostname := r.hostname("web")
		r.configure("DefaultType = nlb", "DefaultScheme = internal")
		r.recreate("web")
		r.sleep(5 * time.Minute)
		r.want(r.hostnameIs("web", hostname), r.loadBalancersAre(1))
	})
}

func TestServicesOfOtherTypesThatNameLBC(t *testing.T) {
	external := together(annotate("type", "external"), annotate("nlb-target-type", "instance"),
		annotate("scheme", "internet-facing"))
	withoutClass := func(s *v1.Service) { s.Spec.LoadBalancerClass = nil }
	asNodePort := func(s *v1.Service) { s.Spec.Type, s.Status = v1.ServiceTypeNodePort, v1.ServiceStatus{} }
	for name, edit := range map[string]serviceEdit{
		"ClusterIP": asClusterIP,
		"NodePort":  func(s *v1.Service) { asClusterIP(s); s.Spec.Type = v1.ServiceTypeNodePort },
	} {
		simulate(t, "one that becomes "+name+" loses its NLB", func(r *rig) {
			r.asLBCMadeIt("web", external)
			r.editService("web", withoutClass)
			r.start()
			r.quiet()
			r.editService("web", edit)
			r.within(time.Minute, r.loadBalancersAre(0))
			r.sleep(15 * time.Minute)
			r.want(r.loadBalancersAre(0), func() error {
				return errorIf(len(r.service("web").Finalizers) > 0, "finalizers are left")
			})
		})
	}
	simulate(t, "a NodePort that LBC served is served", func(r *rig) {
		r.asLBCMadeIt("web", external)
		r.editService("web", withoutClass, asNodePort)
		r.start()
		r.addNode("w3")
		r.quiet()
		r.want(r.isTarget("web", "w3"))
	})
	simulateClasses(t, "a new one is refused aloud", func(r *rig) {
		r.addService("web", external, asNodePort)
		r.quiet()
		r.want(r.loadBalancersAre(0), r.warned("UnsupportedSetting", "set spec.type to LoadBalancer"))
	})
}

func TestASlipLeavesNoPortPlain(t *testing.T) {
	secure := together(twoPorts, annotate("ssl-cert", certificate), annotate("ssl-ports", "tcp-443"))
	for name, slip := range map[string]serviceEdit{
		"in the only port's name": annotate("ssl-ports", "htps"),
		"in one of two":           annotate("ssl-ports", "80,433"),
		"in the key":              together(unannotate("ssl-cert"), annotate("ssl-crt", certificate)),
	} {
		simulateBothKinds(t, name, func(r *rig, kind serviceEdit) {
			r.provide("live", kind, secure)
			r.always(r.writesNothing())
			r.editService("live", slip)
			r.addService("new", kind, secure, slip)
			r.quiet()
			r.want(r.conditionIs("live", "LoadBalancerSynced", "Refused", "ssl-"),
				r.conditionIs("new", "LoadBalancerSynced", "Refused", "ssl-"), r.loadBalancersAre(1))
		})
	}
	simulate(t, "a port that a chart lists and the Service lacks is no slip", func(r *rig) {
		r.provide("web", secure, annotate("ssl-ports", "443,8443"))
	})
}

func TestNodesAdmitOnlyThePortsInUse(t *testing.T) {
	backendOf := func(r *rig) string {
		return r.aws.Rules(r.aws.NodeSecurityGroup)[0].Peer
	}
	simulatePods(t, "one port", func(r *rig) {
		nodes := r.aws.NodeSecurityGroup
		r.want(r.admits(nodes, podPort, backendOf(r)), r.shutsOut(nodes, 10250, backendOf(r)))
	})
	simulatePods(t, "the range of an earlier release gives way without a gap", func(r *rig) {
		nodes := r.aws.NodeSecurityGroup
		r.aws.EditSecurityGroup(nodes, func(group *fake.SecurityGroup) {
			at := slices.IndexFunc(group.Rules, func(rule fake.Rule) bool { return rule.FromPort == podPort })
			group.Rules[at].FromPort, group.Rules[at].ToPort = 1024, 65535
		})
		r.always(r.admits(nodes, podPort, backendOf(r)))
		r.restart()
		r.within(time.Minute, r.shutsOut(nodes, 10250, backendOf(r)))
	})
	simulate(t, "ranges stand in where the quota is near, and go again", func(r *rig) {
		const quota, services = 12, 16
		nodes := r.aws.NodeSecurityGroup
		r.aws.Configure(func(s *fake.Settings) { s.Quotas.RulesPerSecurityGroup = quota })
		r.configure(fmt.Sprint("RulesPerSecurityGroup = ", quota))
		portOf := func(i int) int32 { return int32(2000 + 3000*i) }
		for i := range services {
			r.addPod(pod{name: fmt.Sprint("pod-", i), service: fmt.Sprint("web-", i), node: "w1", port: portOf(i)})
			r.provide(fmt.Sprint("web-", i), toPods)
			r.want(r.admits(nodes, portOf(i), backendOf(r)))
		}
		r.always(r.admits(nodes, portOf(services-1), backendOf(r)))
		for i := range services - 1 {
			r.deleteService(fmt.Sprint("web-", i))
		}
		r.within(25*time.Minute, r.shutsOut(nodes, 10250, backendOf(r)))
	})
}

func TestOneOfSeveralTaggedGroupsAdmitsTheLoadBalancer(t *testing.T) {
	simulateBothKinds(t, "always the same", func(r *rig, kind serviceEdit) {
		first, second := r.addGroup("first", r.aws.Cluster.OwnerTags()), r.addGroup("second", r.aws.Cluster.OwnerTags())
		r.addNodeIn("w3", r.aws.Zones[0], second)
		r.aws.EditInstance(r.instances["w3"].ID,
			func(in *fake.Instance) { in.SecurityGroupIDs = []string{second, first} })
		r.restart()
		r.provide("web", kind)
		b := r.balancer("web")
		r.must(errorIf(!b.reachesPort(r.aws.Rules(first), b.listeners[0].nodePort) || len(r.aws.Rules(second)) > 0,
			"the rules are %v and %v", r.aws.Rules(first), r.aws.Rules(second)))
	})
}

func TestAClassFollowsSessionAffinity(t *testing.T) {
	stickiness := func(r *rig, want string) condition {
		return func() error {
			got := r.nlb("web").TargetGroups[0].Attributes["stickiness.enabled"]
			return errorIf(got != want, "stickiness is %s", got)
		}
	}
	simulateClasses(t, "on a new NLB", func(r *rig) {
		r.provide("web", withClass, sessionAffinity(v1.ServiceAffinityClientIP))
		r.want(stickiness(r, "true"))
	})
	simulate(t, "but not on one that LBC made", func(r *rig) {
		r.asLBCMadeIt("web")
		r.whileDown("web", withoutRecord, sessionAffinity(v1.ServiceAffinityClientIP))
		r.quiet()
		r.want(stickiness(r, "false"))
	})
}
