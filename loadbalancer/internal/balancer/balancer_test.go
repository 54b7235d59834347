package balancer

import (
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec/spectest"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

func TestWhatOnlyANewLoadBalancerCanHave(t *testing.T) {
	classic := LoadBalancer{Exists: true, Kind: spec.Classic}
	bare := LoadBalancer{Exists: true, Kind: spec.Network, Name: "lb"}
	bare.TargetGroups = targets.TargetGroups{{InUse: true, TargetType: traffic.Instance}}
	for _, c := range []struct {
		lb                LoadBalancer
		annotations, want string
	}{
		{classic, "type: classic", ""},
		{classic, "type: nlb; internal: true", "kind NLB, scheme internal"},
		{classic, "type: external", ""},
		{LoadBalancer{}, "type: nlb", ""},
		{bare, "type: nlb", ""},
		{bare, "type: nlb; name: shop", "name shop"},
		{bare, "type: nlb; disable-nlb-sg: false", "security groups"},
		{bare, "type: nlb; nlb-target-type: ip", ""},
	} {
		hints := record.Hints{KnowsDormant: true, SettingsVersion: spec.SettingsVersion}
		wanted := Observed{LoadBalancer: c.lb}.EffectiveSpec(spectest.Parse(spectest.Service(c.annotations)), hints)
		if got := strings.Join(c.lb.Mismatches(wanted), ", "); got != c.want {
			t.Errorf("%q: got %q, want %q", c.annotations, got, c.want)
		}
	}
}

func TestWhichTargetTypeALiveNLBGets(t *testing.T) {
	current := record.Hints{KnowsDormant: true, SettingsVersion: spec.SettingsVersion}
	for name, c := range map[string]struct {
		live  traffic.TargetType
		asked string
		hints record.Hints
		want  traffic.TargetType
	}{
		"to pods":                       {traffic.Instance, "ip", current, traffic.IP},
		"back to the default":           {traffic.IP, "", current, traffic.Instance},
		"a slip":                        {traffic.IP, "pi", current, traffic.IP},
		"refused by an earlier release": {traffic.Instance, "ip", record.Hints{KnowsDormant: true}, traffic.Instance},
		"without a record":              {traffic.IP, "instance", record.Hints{}, traffic.IP},
	} {
		lb := LoadBalancer{Exists: true, Kind: spec.Network}
		lb.TargetGroups = targets.TargetGroups{{InUse: true, TargetType: c.live}}
		asked := spectest.Parse(spectest.Service("type: nlb; nlb-target-type: " + c.asked))
		if got := (Observed{LoadBalancer: lb}).EffectiveSpec(asked, c.hints).TargetType; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
