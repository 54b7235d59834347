package drain

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// wording is the condition's reason and message for each state. Users match on the reasons: never change one.
var wording = map[targets.DrainState]struct{ reason, message string }{
	targets.Drained:    {"Drained", "no load balancer has the node"},
	targets.Unchecked:  {"Unchecked", "AWS has not said whether it is out of "},
	targets.Draining:   {"Draining", "draining from "},
	targets.Registered: {"Registered", "still registered with "},
	targets.Kept:       {"Kept", "kept by "},
}

func (p progress) condition() v1.NodeCondition {
	text := wording[p.state]
	condition := v1.NodeCondition{
		Type: nodefilter.DrainedCondition, Status: v1.ConditionTrue, Reason: text.reason, Message: text.message,
	}
	if p.state == targets.Drained {
		return condition
	}
	furthestFirst := func(a, b targets.NodeDrain) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.Why, b.Why))
	}
	var parts []string
	for _, drain := range slices.SortedFunc(maps.Keys(p.holders), furthestFirst) {
		part := wording[drain.State].message + event.Some(slices.Sorted(slices.Values(p.holders[drain])))
		if drain.Why != "" {
			part += ", because " + string(drain.Why)
		}
		parts = append(parts, part)
	}
	condition.Status, condition.Message = v1.ConditionFalse, strings.Join(parts, "; ")
	return condition
}

// setCondition writes only a change. The zero value removes the condition.
func (c *Controller) setCondition(ctx context.Context, node *v1.Node, want v1.NodeCondition) error {
	have := nodefilter.Drained(node)
	if have.Status == want.Status && have.Reason == want.Reason && have.Message == want.Message {
		return nil
	}
	want.LastHeartbeatTime, want.LastTransitionTime = metav1.NewTime(c.clock.Now()), have.LastTransitionTime
	if have.Status != want.Status {
		want.LastTransitionTime = want.LastHeartbeatTime
	}
	patch := kube.ConditionPatch[v1.NodeCondition]{Name: node.Name, Set: []v1.NodeCondition{want}}
	if want.Status == "" {
		patch.Set, patch.Remove = nil, []string{string(nodefilter.DrainedCondition)}
	}
	err := kube.PatchConditions(ctx, c.cluster.Client.CoreV1().Nodes(), patch)
	if apierrors.IsForbidden(err) {
		c.saidForbidden.Do(func() {
			klog.InfoS("Going on without an RBAC permission", "permission", "patch nodes/status",
				"neededFor", "the condition "+nodefilter.DrainedCondition)
		})
		return nil
	}
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
