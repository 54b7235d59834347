package simulation

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

var bindingsResource = targetgroupbinding.Resource

func newDynamicClient() *dynamicfake.FakeDynamicClient {
	return dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
		map[schema.GroupVersionResource]string{bindingsResource: "TargetGroupBindingList"})
}

// connectDynamic is connect for TargetGroupBindings, which have a store of their own.
func (s *apiServer) connectDynamic(alive context.Context) *dynamicfake.FakeDynamicClient {
	client, typed := newDynamicClient(), s.custom.connect(alive)
	client.ReactionChain, client.WatchReactionChain = typed.ReactionChain, typed.WatchReactionChain
	return client
}

func (r *rig) enableBindings(edits ...func(*cloudconfig.TargetGroupBindings)) {
	r.config.LoadBalancer.Bindings.Enabled = true
	for _, edit := range edits {
		edit(&r.config.LoadBalancer.Bindings)
	}
	r.restart()
}

func simulateBindings(t *testing.T, name string, scenario func(r *rig)) {
	simulate(t, name, func(r *rig) {
		r.enableBindings()
		scenario(r)
	})
}

// addLooseGroup makes a target group as Terraform would. bindableBy may be empty.
func (r *rig) addLooseGroup(name string, targetType v2types.TargetTypeEnum, bindableBy string) (arn string) {
	input := &elbv2.CreateTargetGroupInput{
		Name: &name, VpcId: &r.aws.Cluster.VPCID, Port: new(int32(80)), Protocol: "TCP", TargetType: targetType,
	}
	if bindableBy != "" {
		input.Tags = []v2types.Tag{{Key: new("cloud-provider-aws-elb/bindable-by"), Value: &bindableBy}}
	}
	made, err := r.aws.Clients().Write.ELBV2.CreateTargetGroup(context.Background(), input)
	r.must(err)
	return *made.TargetGroups[0].TargetGroupArn
}

// addGroupInUse also puts an NLB in front of it.
func (r *rig) addGroupInUse(name string, targetType v2types.TargetTypeEnum, bindableBy string) (arn string) {
	arn, api := r.addLooseGroup(name, targetType, bindableBy), r.aws.Clients().Write.ELBV2
	made, err := api.CreateLoadBalancer(context.Background(), &elbv2.CreateLoadBalancerInput{
		Name: &name, Type: "network", Subnets: r.aws.PublicSubnets,
	})
	r.must(err)
	r.must(errorOf(api.CreateListener(context.Background(), &elbv2.CreateListenerInput{
		LoadBalancerArn: made.LoadBalancers[0].LoadBalancerArn, Port: new(int32(80)), Protocol: "TCP",
		DefaultActions: []v2types.Action{{Type: "forward", TargetGroupArn: &arn}},
	})))
	return arn
}

func (r *rig) proof() string { return r.aws.Cluster.ID + "/" + namespace }

// asBackend is a Service without a load balancer of its own.
func asBackend(s *v1.Service) {
	s.Spec.Type, s.Spec.Selector = v1.ServiceTypeNodePort, map[string]string{"app": s.Name}
}

type bindingEdit func(*targetgroupbinding.Spec)

func shared(s *targetgroupbinding.Spec) { s.MultiClusterTargetGroup = true }

func admitting(cidr string) bindingEdit {
	return func(s *targetgroupbinding.Spec) {
		var peer targetgroupbinding.Peer
		peer.IPBlock.CIDR = cidr
		s.Networking.Ingress = []targetgroupbinding.IngressRule{{From: []targetgroupbinding.Peer{peer}}}
	}
}

func (r *rig) toUnstructured(o *targetgroupbinding.Object) map[string]any {
	text, err := json.Marshal(o)
	var raw unstructured.Unstructured
	r.must(cmp.Or(err, raw.UnmarshalJSON(text)))
	return raw.Object
}

func (r *rig) addBinding(name, service, arn string, edits ...bindingEdit) {
	r.serial++
	o := &targetgroupbinding.Object{Spec: targetgroupbinding.Spec{
		TargetGroupARN: arn, ServiceRef: targetgroupbinding.ServiceRef{Name: service, Port: intstr.FromInt32(80)},
	}}
	o.APIVersion, o.Kind = bindingsResource.GroupVersion().String(), targetgroupbinding.Kind
	o.Namespace, o.Name, o.CreationTimestamp = namespace, name, metav1.Now()
	o.UID = types.UID(fmt.Sprintf("%08x-%.4x-4c90-a1e2-6d4f8b0c9e17", r.serial,
		sha256.Sum256([]byte(r.aws.Cluster.ID)))[:18])
	for _, edit := range edits {
		edit(&o.Spec)
	}
	r.say("bind", name, "of", service, "to", arn)
	r.must(r.api.custom.create(bindingsResource, &unstructured.Unstructured{Object: r.toUnstructured(o)}))
}

func (r *rig) binding(name string) *targetgroupbinding.Object {
	stored, err := r.api.custom.Get(bindingsResource, namespace, name)
	if err != nil {
		return nil
	}
	return targetgroupbinding.From(stored.(*unstructured.Unstructured))
}

func (r *rig) editBinding(name string, edit bindingEdit) {
	r.say("edit binding", name)
	r.must(r.api.custom.edit(bindingsResource, namespace, name, func(o object) {
		edited := targetgroupbinding.From(o.(*unstructured.Unstructured))
		edit(&edited.Spec)
		edited.Generation++
		o.(*unstructured.Unstructured).Object = r.toUnstructured(edited)
	}))
}

func (r *rig) deleteBinding(name string) {
	r.say("delete binding", name)
	r.must(r.api.custom.remove(bindingsResource, namespace, name))
}

func (r *rig) bindingIsGone(name string) condition {
	return func() error { return errorIf(r.binding(name) != nil, "the binding %s is still there", name) }
}

func (r *rig) bindingSays(name, kind string, status metav1.ConditionStatus, text string) condition {
	return func() error {
		found := meta.FindStatusCondition(r.binding(name).Status.Conditions, kind)
		return errorIf(found == nil || found.Status != status ||
			!strings.Contains(found.Message, text), "%s of %s is %+v", kind, name, found)
	}
}

func (r *rig) membersOf(arn string) []string {
	return r.aws.Snapshot().TargetGroups[nlb.GroupName(arn)].Targets.IDs()
}

// idsOf takes the names of nodes and pods, and targets as they are.
func (r *rig) idsOf(names ...string) (ids []string) {
	for _, name := range names {
		ids = append(ids, cmp.Or(r.instances[name].ID, r.pods[name].address, name))
	}
	slices.Sort(ids)
	return ids
}

func (r *rig) groupHas(arn string, names ...string) condition {
	want := r.idsOf(names...)
	return func() error {
		got := r.membersOf(arn)
		return errorIf(!slices.Equal(got, want), "%s has %v, want %v", nlb.GroupName(arn), got, want)
	}
}

func (r *rig) registerByHand(arn, id string) {
	r.must(errorOf(r.aws.Clients().Write.ELBV2.RegisterTargets(context.Background(),
		&elbv2.RegisterTargetsInput{TargetGroupArn: &arn, Targets: []v2types.TargetDescription{{Id: &id}}})))
}

func (r *rig) nothingIsWritten() (release func()) {
	released := false
	r.addGuard(func(_ fake.Call, write func() bool) error {
		return errorIf(write() && !released, "AWS was written to")
	})
	return func() {
		r.writing.Lock()
		defer r.writing.Unlock()
		released = true
	}
}
