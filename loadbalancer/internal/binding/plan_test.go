package binding

import (
	"errors"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// oneRule is an Owner whose load balancer needs one rule.
type oneRule struct{ unproved error }

func (oneRule) NodeRules(Evaluation) securitygroup.NodeRules {
	rules := securitygroup.Rules{{Protocol: "tcp", From: 30080, To: 30080, Source: "0.0.0.0/0"}: ""}
	return securitygroup.NodeRules{Owner: "lb", Claim: securitygroup.Claim{Rules: rules}}
}

func (o oneRule) Prove(plan.Plan, securitygroup.NodeRules, securitygroup.Groups) error {
	return o.unproved
}

// evaluate has the node i-1, which is not registered, and the target i-2, which is no node.
func evaluate(b Binding, reads Reads) Evaluation {
	cluster := awsapi.Cluster{ID: "c", VPCID: "vpc-1"}
	node := &v1.Node{
		Spec:   v1.NodeSpec{ProviderID: "aws:///a/i-1"},
		Status: v1.NodeStatus{Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}},
	}
	nodes := nodefilter.NewNodeList(cloudconfig.NodeFilter{}, cluster, []*v1.Node{node},
		func(id string) (*inventory.Instance, bool) {
			return &inventory.Instance{
				ID: id, State: "running", VPCID: cluster.VPCID, Tags: cluster.OwnerTags(),
				SecurityGroupIDs: []string{"sg-1"},
			}, true
		})
	group := targets.TargetGroup{Name: "g", Port: 30080, TargetType: traffic.Instance, InUse: true}
	group.Members = group.Members.With([]targets.Target{{ID: "i-2", Port: 30080}}, time.Time{})
	observed := Observed{targets.TargetGroups{group}, reads}
	choice := targets.Nodes{}.Choose(targets.Input{Nodes: nodes, Groups: observed.Groups,
		RemoveOnly: b.Access == RemoveOnly})
	return b.Evaluate(cluster, observed, choice, nil)
}

var knownVPC = Reads{SecurityGroups: securitygroup.Groups{"sg-1": {ID: "sg-1"}}}

func TestWhatABindingMayDo(t *testing.T) {
	for name, c := range map[string]struct {
		binding Binding
		reads   Reads
		want    string
		claims  bool
	}{
		"everything":         {Binding{Access: ReadWrite}, knownVPC, "authorize register deregister", true},
		"without node rules": {Binding{Access: ReadWrite, Rules: IgnoreRules}, knownVPC, "register deregister", true},
		"only removals":      {Binding{Access: RemoveOnly}, knownVPC, "deregister", true},
		"left alone":         {Binding{Access: ReadOnly}, knownVPC, "", true},
		"absent":             {Binding{Access: Absent}, knownVPC, "", false},
		"just taken over": {Binding{Access: ReadWrite, Provisional: true}, knownVPC, "authorize register deregister",
			false},
		"while EC2 fails": {Binding{Access: RemoveOnly}, Reads{Failed: VPC}, "deregister", false},
	} {
		c.binding.Owner = oneRule{}
		e := evaluate(c.binding, c.reads)
		steps, err := e.Plan(c.reads.SecurityGroups, nil)
		var actions []string
		for _, step := range steps {
			actions = append(actions, string(step.Action))
		}
		if _, claims := e.Claim(); strings.Join(actions, " ") != c.want || claims != c.claims || err != nil {
			t.Errorf("%s: got %q, a claim: %t, and %v", name, actions, claims, err)
		}
	}
}

func TestNoPlanPassesWithoutProof(t *testing.T) {
	unproved := errors.New("not ours")
	e := evaluate(Binding{Access: ReadWrite, Owner: oneRule{unproved}}, knownVPC)
	if _, err := e.Plan(knownVPC.SecurityGroups, nil); !errors.Is(err, unproved) {
		t.Errorf("got %v", err)
	}
}

func TestWhichReadComesNext(t *testing.T) {
	for name, c := range map[string]struct {
		reads        Reads
		needed, want Parts
	}{
		"none":             {Reads{}, 0, 0},
		"health first":     {Reads{Stale: Subnets}, Health | Interfaces, Health},
		"the VPC together": {Reads{Stale: Subnets}, SecurityGroups, VPC},
		"none twice":       {Reads{Fresh: Health, Failed: VPC}, Health | Subnets, 0},
	} {
		if got := c.reads.Lacking(c.needed); got != c.want {
			t.Errorf("%s: got %b, want %b", name, got, c.want)
		}
	}
}
