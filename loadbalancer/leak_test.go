package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
)

// dieAfter lets n writes through, loses the answer of the last, and fails every call from then on.
func (h *harness) dieAfter(n int) (died func() bool) {
	h.aws.Intercept(func(_ context.Context, call fake.Call, proceed func() error) error {
		if n == 0 {
			return errors.New("killed")
		}
		err := proceed()
		if call.Write {
			if n--; n == 0 {
				return errors.New("killed")
			}
		}
		return err
	})
	return func() bool {
		h.aws.Intercept(nil)
		h.restart()
		return n == 0
	}
}

// crashCase is a Service with much to create, and an edit that replaces most of it.
type crashCase struct{ created, edited []serviceEdit }

var crashCases = map[string]crashCase{
	"Classic": {
		[]serviceEdit{ports(tcp(80, 30080), tcp(443, 30443)), annotate("ssl-cert",
			certA), annotate("ssl-negotiation-policy", tls12), annotate("proxy-protocol", "*")},
		[]serviceEdit{
			ports(tcp(80, 31080), tcp(444, 30444)), annotate("ssl-cert", certB), sources("192.0.2.0/24"),
			annotate("additional-resource-tags", "a=b"),
		},
	},
	"NLB under full": {
		[]serviceEdit{
			asNLB, fullProfile, dualStack, ports(tcp(53, 30053), udp(53, 30053), tcp(443, 30443)),
			annotate("ssl-cert", certA+","+certB), annotate("ssl-ports", "443"),
			annotate("alpn-policy", "HTTP2Only"), annotate("attributes", "zonal_shift.config.enabled=true"),
			annotate("inbound-sg-rules-on-private-link-traffic", "off"),
			annotate("listener-attributes.TCP_UDP-53", "tcp.idle_timeout.seconds=600"),
			annotate("proxy-protocol-per-target-group", "443"),
		},
		[]serviceEdit{
			ports(tcp(53, 31053), udp(53, 31053), tcp(443, 30443)), annotate("ssl-cert", certB+","+certC),
			unannotate("attributes"), local(32000),
			annotate("security-group-prefix-lists", "pl-1"), annotate("additional-resource-tags", "a=b"),
		},
	},
	"NLB": {
		[]serviceEdit{asNLB, ports(tcp(80, 30080), tcp(443, 30443)), annotate("healthcheck-interval",
			"15"), annotate("cross-zone-load-balancing-enabled", "true")},
		[]serviceEdit{
			ports(tcp(80, 31080), tcp(443, 30443), tcp(444, 30444)), local(32000),
			annotate("healthcheck-interval", "20"), sources("192.0.2.0/24"),
		},
	},
}

func TestKilledAfterAnyWrite(t *testing.T) {
	for name, c := range crashCases {
		for _, stage := range []string{"create", "update", "delete"} {
			for _, resume := range []bool{true, false} {
				t.Run(fmt.Sprintf("%s/%s/resume=%v", name, stage, resume), func(t *testing.T) {
					writes := 1
					for c.crash(t, stage, writes, resume) {
						writes++
					}
					if writes < 4 {
						t.Fatalf("only %d writes to die after", writes-1)
					}
				})
			}
		}
	}
}

// crash kills a stage after some writes, and reports whether it had that many.
func (c crashCase) crash(t *testing.T, stage string, writes int, resume bool) bool {
	h := newHarness(t, managedGroups)
	// Finding what is left must not need tags.
	h.aws.Deny("elasticloadbalancing:DescribeTags")
	h.addWorkers("w1", "w2")
	before := h.aws.Snapshot()
	h.addService("web", c.created...)
	if stage != "create" {
		h.converge("web")
		h.editService("web", c.edited...)
	}
	if stage == "delete" {
		h.converge("web")
	}

	died := h.dieAfter(writes)
	if stage != "delete" {
		_ = h.ensure("web")
	} else if h.tryDelete("web") == nil {
		return died()
	}
	wasKilled := died()
	if resume && stage != "delete" {
		h.converge("web")
		h.wantTargets("web", "w1", "w2")
	} else {
		// Nothing in the Service may be needed to find its resources.
		h.editService("web", ports(), annotate("type", "external"), annotate("healthcheck-interval", "banana"))
	}
	h.delete("web")
	h.wantAccountAs(before)
	return wasKilled
}

func TestFinalizerStaysWhileAGroupIsHeld(t *testing.T) {
	h := newHarness(t)
	h.aws.Configure(func(s *fake.Settings) { s.InterfacesLinger = time.Minute })
	h.addWorkers("w1")
	before := h.aws.Snapshot()
	h.create("web")
	own := h.classic("web").SecurityGroupIDs[0]
	h.wantError(h.tryDelete("web"), own, "held by a network interface", "DependencyViolation")

	h.clock.Step(time.Minute)
	h.addRules(h.aws.NodeSecurityGroup, fake.Rule{Protocol: "tcp", FromPort: 22, ToPort: 22, Peer: own})
	h.wantError(h.tryDelete("web"), "held by a rule in "+h.aws.NodeSecurityGroup)

	h.aws.EditSecurityGroup(h.aws.NodeSecurityGroup, func(g *fake.SecurityGroup) { g.Rules = nil })
	h.delete("web")
	h.wantAccountAs(before)
}

func TestBlockedCleanupHoldsNothingUpAndIsReportedInTheEnd(t *testing.T) {
	h := newHarness(t)
	h.create("web", asNLB, ports(tcp(80, 30080)))
	h.aws.Intercept(fake.On("DeleteTargetGroup", fake.Fail("ResourceInUse")))
	h.editService("web", ports(tcp(80, 31080)))
	for range report.QuietCleanupTries + 2 {
		h.must(h.ensure("web"))
		h.clock.Step(observe.ReadLag)
	}
	h.wantOneEvent("Warning CleanupBlocked", "delete target group", "ResourceInUse")
	h.aws.Intercept(nil)
	h.converge("web")
	equal(h, "target groups", len(h.aws.Snapshot().TargetGroups), 1)
}
