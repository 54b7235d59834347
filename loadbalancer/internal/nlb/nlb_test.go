package nlb

import (
	"testing"

	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec/spectest"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

func TestWhereAReplacedNLBChecksItsTargets(t *testing.T) {
	tcp := traffic.HealthCheck{Protocol: traffic.TCP, Interval: 15}
	local := traffic.HealthCheck{Protocol: traffic.HTTP, Port: 32000, Path: "/healthz", Interval: 15}
	custom := traffic.HealthCheck{Protocol: traffic.TCP, Port: 9000, Interval: 15}
	for name, c := range map[string]struct {
		targetType  traffic.TargetType
		have        traffic.HealthCheck
		annotations string
		want        traffic.HealthCheck
	}{
		"no edit":          {traffic.Instance, tcp, "type: nlb", tcp},
		"Local is dropped": {traffic.Instance, local, "type: nlb", tcp},
		"another port": {traffic.IP, tcp, "type: nlb; nlb-target-type: ip; healthcheck-port: 9000",
			custom},
		"a port of the successor's pods": {traffic.Instance, local,
			"type: nlb; nlb-target-type: ip; healthcheck-port: 9000", tcp},
		"a successor with nodes": {traffic.IP, custom, "type: nlb", custom},
		"a Classic's protocol":   {traffic.Instance, tcp, "healthcheck-protocol: ssl", tcp},
	} {
		group := targets.TargetGroup{TargetType: c.targetType, Port: 30080, ServicePort: 80, Health: c.have}
		wanted := spectest.Parse(spectest.Service(c.annotations)).As(spec.Network, c.targetType)
		if got := RepointedHealthCheck(group, wanted); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestWhichGroupAListenerForwardsTo(t *testing.T) {
	a, b := targets.TargetGroup{Name: "a", ARN: "arn:a"}, targets.TargetGroup{Name: "b", ARN: "arn:b"}
	theirs, none := targets.TargetGroup{Name: "theirs"}, targets.TargetGroup{}
	for want, forwarding := range map[[2]string]Forwarding{
		{"a", ""}:  forwardTo(a, none),
		{"a", "b"}: forwardTo(a, b),
		{"b", "a"}: forwardTo(b, a),
		{"", ""}:   forwardTo(theirs, none),
	} {
		found := []elbv2types.Listener{{Port: new(int32(80)), DefaultActions: []elbv2types.Action{forwarding.action()}}}
		listener := DescribeListeners(found, targets.TargetGroups{a, b})[80]
		if got := [2]string{listener.Group.Name, listener.Standby.Name}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhichEditsNeedANewTargetGroup(t *testing.T) {
	for name, c := range map[string]struct {
		targetType traffic.TargetType
		edit       func(*spec.Listener)
		want       bool
	}{
		"the health check": {traffic.Instance, func(l *spec.Listener) { l.Health.Interval = 5 }, false},
		"the node port":    {traffic.Instance, func(l *spec.Listener) { l.BackendPort++ }, true},
		"the pods' port":   {traffic.IP, func(l *spec.Listener) { l.BackendPort++ }, false},
		"the protocol":     {traffic.IP, func(l *spec.Listener) { l.Backend = traffic.TLS }, true},
		"the target type":  {traffic.IP, func(l *spec.Listener) { l.TargetType = traffic.Instance }, true},
	} {
		listener := spec.Listener{TargetType: c.targetType, BackendPort: 30080, Backend: traffic.TCP}
		group := balancer.GroupFor(listener)
		if c.edit(&listener); needsReplacing(group, listener, record.Hints{}) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
