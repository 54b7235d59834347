package lab

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

func (l *Lab) bindings() dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: "elbv2.k8s.aws", Version: "v1beta1", Resource: "targetgroupbindings"}
	return try(dynamic.NewForConfig(l.Admin)).or(l.t).Resource(resource).Namespace(Namespace)
}

// AllowBindings applies the shipped RBAC, and the CRD unless there is one. It returns the cloud config's section.
func (l *Lab) AllowBindings() string {
	l.t.Helper()
	folder := filepath.Join(l.shared.Root, "deploy", "static-pod")
	l.Apply(filepath.Join(folder, "rbac-bindings.yaml"))
	list := func() error { return try(l.bindings().List(l.ctx, metav1.ListOptions{})).err }
	if list() != nil {
		l.Apply(filepath.Join(folder, "crd-bindings.yaml"))
		l.WaitUntil("the CRD", list)
	}
	return "[TargetGroupBindings]\nEnabled = true\n"
}

// HandMade is an NLB with one target group, which no controller has made.
type HandMade struct{ GroupARN, Hostname string }

// MakeNLB makes one as Terraform would, and lets the test's namespace bind its target group.
func (l *Lab) MakeNLB(name string, targetType elbv2types.TargetTypeEnum, draining time.Duration) HandMade {
	l.t.Helper()
	group := try(l.ELBv2.CreateTargetGroup(l.ctx, &elbv2.CreateTargetGroupInput{
		Name: &name, VpcId: &l.VPC, Port: new(int32(80)), Protocol: "TCP", TargetType: targetType,
		HealthCheckIntervalSeconds: new(int32(5)), HealthCheckTimeoutSeconds: new(int32(4)),
		HealthyThresholdCount: new(int32(2)), UnhealthyThresholdCount: new(int32(2)),
		Tags: []elbv2types.Tag{{Key: new("cloud-provider-aws-elb/bindable-by"),
			Value: new(l.ClusterID + "/" + Namespace)}},
	})).or(l.t).TargetGroups[0]
	try(l.ELBv2.ModifyTargetGroupAttributes(l.ctx, &elbv2.ModifyTargetGroupAttributesInput{
		TargetGroupArn: group.TargetGroupArn, Attributes: []elbv2types.TargetGroupAttribute{
			{Key: new("deregistration_delay.timeout_seconds"), Value: new(fmt.Sprint(draining.Seconds()))},
		},
	})).or(l.t)
	input := &elbv2.CreateLoadBalancerInput{Name: &name, Type: "network", Scheme: "internet-facing"}
	for _, subnet := range l.PublicSubnets {
		input.Subnets = append(input.Subnets, subnet.ID)
	}
	balancer := try(l.ELBv2.CreateLoadBalancer(l.ctx, input)).or(l.t).LoadBalancers[0]
	try(l.ELBv2.CreateListener(l.ctx, &elbv2.CreateListenerInput{
		LoadBalancerArn: balancer.LoadBalancerArn, Port: new(int32(80)), Protocol: "TCP",
		DefaultActions: []elbv2types.Action{{Type: "forward", TargetGroupArn: group.TargetGroupArn}},
	})).or(l.t)
	return HandMade{*group.TargetGroupArn, *balancer.DNSName}
}

// BindingManifest binds port 80 of a Service. more is further fields of the spec, in YAML's flow style.
func BindingManifest(service, groupARN, more string) []byte {
	return fmt.Appendf(nil, `apiVersion: elbv2.k8s.aws/v1beta1
kind: TargetGroupBinding
metadata: {name: %[1]s, namespace: %[2]s}
spec: {serviceRef: {name: %[1]s, port: 80}, targetGroupARN: "%[3]s", %[4]s}
`, service, Namespace, groupARN, more)
}

// FromAnywhere is the networking of a binding whose NLB has no security group.
const FromAnywhere = "networking: {ingress: [{from: [{ipBlock: {cidr: 0.0.0.0/0}}], ports: [{protocol: TCP}]}]}"

// WaitForGroupTargets takes node names or addresses, in order.
func (l *Lab) WaitForGroupTargets(groupARN string, want ...string) {
	l.t.Helper()
	l.WaitUntil(fmt.Sprint("the targets ", want), func() error {
		if got := l.groupTargets(elbv2types.TargetGroup{TargetGroupArn: &groupARN}); !slices.Equal(got, want) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}

// Weights splits port 80 between the Service and another.
func Weights(own int, other string, weight int) ServiceEdit {
	return func(service *v1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, "service.beta.kubernetes.io/actions.TCP-80", fmt.Sprintf(
			`{"type": "forward", "forwardConfig": {"baseServiceWeight": %d, "targetGroups": [{"serviceName": %q, `+
				`"servicePort": 80, "weight": %d}]}}`,
			own, other, weight))
	}
}

// AsNodePort takes the load balancer from a Service.
func AsNodePort(service *v1.Service) { service.Spec.Type = v1.ServiceTypeNodePort }

// WeightedGroups returns the target groups of the Service's first listener, as AWS lists them.
func (l *Lab) WeightedGroups(service *v1.Service) []elbv2types.TargetGroupTuple {
	l.t.Helper()
	if nlb := l.NLB(l.Service(service)); nlb != nil && len(nlb.Listeners) > 0 &&
		nlb.Listeners[0].DefaultActions[0].ForwardConfig != nil {
		return nlb.Listeners[0].DefaultActions[0].ForwardConfig.TargetGroups
	}
	return nil
}

// WaitForWeights takes them in the annotation's order.
func (l *Lab) WaitForWeights(service *v1.Service, want ...int32) {
	l.t.Helper()
	l.WaitUntil(fmt.Sprint("the weights ", want), func() error {
		var got []int32
		for _, group := range l.WeightedGroups(service) {
			got = append(got, aws.ToInt32(group.Weight))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}
