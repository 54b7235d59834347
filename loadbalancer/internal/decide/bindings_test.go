package decide

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec/spectest"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// inputFor has an NLB with nodes on the node port 30079, which the Service has left for 30080.
func inputFor(annotations string, roles record.Roles) Input {
	service := spectest.Service(annotations)
	asked := spectest.Parse(service)
	in := Input{
		ID: ownership.Of(asked.Identity, 0), Service: service, Roles: roles,
		Hints: record.Hints{KnowsDormant: true, SettingsVersion: spec.SettingsVersion},
	}
	in.Observed.LoadBalancer = balancer.LoadBalancer{
		Exists: true, Kind: spec.Network, Name: in.ID.Name,
		TargetGroups: targets.TargetGroups{
			{Name: "g", ARN: "arn:g", TargetType: traffic.Instance, Port: 30079, ServicePort: 80, InUse: true},
		},
	}
	in.Wanted = in.Observed.EffectiveSpec(asked, in.Hints)
	return in
}

var alone = record.Roles{0: {Stage: record.Active}}

func TestWhichBindingsALoadBalancerHas(t *testing.T) {
	const toPods = "type: nlb; nlb-target-type: ip"
	beingReplaced := alone.With(1, record.Role{Stage: record.Successor})
	unwanted := record.Roles{0: {Stage: record.Unwanted}, 1: {Stage: record.Active}}
	for name, c := range map[string]struct {
		annotations string
		roles       record.Roles
		want        string
	}{
		"a new group will take the node port": {"type: nlb", alone, "instance 30079"},
		"a bad annotation":                    {"type: nlb; healthcheck-port: bad", alone, "instance 30079"},
		"the target type changes":             {toPods, alone, "instance 30080 ip"},
		"the Service describes a successor":   {toPods, beingReplaced, "instance 30080"},
		"AWS has not deleted it yet":          {"type: classic", unwanted, "instance 30080"},
	} {
		var got []string
		for _, b := range Bindings(inputFor(c.annotations, c.roles)) {
			got = append(got, string(b.TargetType))
			for _, group := range b.Groups {
				got = append(got, fmt.Sprint(group.Port))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatABindingAllows(t *testing.T) {
	deleted := func(in *Input) { in.Service.DeletionTimestamp = &metav1.Time{} }
	for name, c := range map[string]struct {
		annotations string
		edit        func(*Input)
		want        binding.Access
	}{
		"being deleted":  {"type: nlb", deleted, binding.ReadWrite},
		"being retained": {"type: nlb; deletion-policy: retain", deleted, binding.RemoveOnly},
		"another type": {"type: nlb", func(in *Input) { in.Service.Spec.Type = v1.ServiceTypeClusterIP },
			binding.RemoveOnly},
		"being adopted": {"type: nlb", func(in *Input) {
			in.Observed.Tags = awsapi.Tags{spec.RetainedTag: spec.BeingAdopted}
		}, binding.RemoveOnly},
		"gone": {"type: nlb", func(in *Input) { in.Observed.Exists = false }, binding.Absent},
	} {
		in := inputFor(c.annotations, alone)
		if c.edit(&in); Bindings(in)[0].Access != c.want {
			t.Errorf("%s: got %v, want %v", name, Bindings(in)[0].Access, c.want)
		}
	}
}

func TestOnlyWritesToItsOwnResourcesAreProved(t *testing.T) {
	owner := Bindings(inputFor("type: nlb", alone))[0].Owner
	for name, c := range map[string]struct {
		steps    plan.Plan
		isProved bool
	}{
		"its target group":      {nlb.DeleteGroup("g", "arn:g"), true},
		"another target group":  {nlb.DeleteGroup("h", "arn:h"), false},
		"another load balancer": {clb.Delete("theirs"), false},
		"an unknown operation":  {plan.Plan{{Operation: plan.Send(0)}}, false},
	} {
		if err := owner.Prove(c.steps, securitygroup.NodeRules{}, nil); (err == nil) != c.isProved {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
