// Package targetgroupbinding turns the resource of that name into a binding. It is pure.
package targetgroupbinding

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Resource is the AWS Load Balancer Controller's ("LBC's"), and so are the names below.
var Resource = schema.GroupVersionResource{Group: "elbv2.k8s.aws", Version: "v1beta1", Resource: "targetgroupbindings"}

const (
	// Kind is the resource's.
	Kind = "TargetGroupBinding"
	// Finalizer serves both controllers, so that a binding passes between them as it is.
	Finalizer = "elbv2.k8s.aws/resources"
	// ServiceLabel is on the bindings that LBC makes for a Service's load balancer.
	ServiceLabel = "service.k8s.aws/stack-name"
)

// Object is a TargetGroupBinding. It is shared: never modify one.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`

	// unreadable is why the rest may be incomplete, or nil.
	unreadable error
}

// Spec is what a binding asks for.
type Spec struct {
	TargetGroupARN  string     `json:"targetGroupARN,omitempty"`
	TargetGroupName string     `json:"targetGroupName,omitempty"`
	ServiceRef      ServiceRef `json:"serviceRef"`
	// These are optional, and must be the target group's.
	TargetType          traffic.TargetType `json:"targetType,omitempty"`
	TargetGroupProtocol traffic.Protocol   `json:"targetGroupProtocol,omitempty"`
	IPAddressType       string             `json:"ipAddressType,omitempty"`
	VPCID               string             `json:"vpcID,omitempty"`

	NodeSelector            *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	Networking              Networking            `json:"networking,omitzero"`
	MultiClusterTargetGroup bool                  `json:"multiClusterTargetGroup,omitempty"`
	RoleARN                 string                `json:"iamRoleArnToAssume,omitempty"`
	ExternalID              string                `json:"assumeRoleExternalId,omitempty"`
}

// ServiceRef names a port of a Service in the binding's namespace.
type ServiceRef struct {
	Name string             `json:"name"`
	Port intstr.IntOrString `json:"port"`
}

// Networking says who may reach the targets.
type Networking struct {
	Ingress []IngressRule `json:"ingress,omitempty"`
}

// IngressRule opens each of its ports to each of its peers. Without ports, it opens all for TCP.
type IngressRule struct {
	From  []Peer `json:"from"`
	Ports []Port `json:"ports"`
}

// Peer has one of its fields.
type Peer struct {
	IPBlock struct {
		CIDR string `json:"cidr"`
	} `json:"ipBlock,omitzero"`
	SecurityGroup struct {
		GroupID string `json:"groupID"`
	} `json:"securityGroup,omitzero"`
}

// Port is TCP and every port, unless its fields say otherwise.
type Port struct {
	Protocol traffic.Protocol    `json:"protocol,omitempty"`
	Port     *intstr.IntOrString `json:"port,omitempty"`
}

// Status is what the controller says of a binding.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// From never fails, so that one bad object hides no other. Check then refuses it.
func From(raw *unstructured.Unstructured) *Object {
	object := &Object{}
	text, err := raw.MarshalJSON()
	object.unreadable = cmp.Or(err, json.Unmarshal(text, object))
	object.ManagedFields, object.Annotations = nil, nil
	return object
}

// DeepCopyObject implements runtime.Object, for events. As nobody modifies one, the copy may share its parts.
func (o *Object) DeepCopyObject() runtime.Object { return new(*o) }

// Key returns its namespace and name.
func (o *Object) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
}

// ServiceKey returns those of its Service.
func (o *Object) ServiceKey() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Spec.ServiceRef.Name}
}

// OwnerPrefix starts the name by which node rules know a binding. It is stored in AWS: never change it.
const OwnerPrefix = "tgb-"

// OwnerName stands where a load balancer's default name would.
func (o *Object) OwnerName() string { return OwnerPrefix + string(o.UID) }

// Group returns the target group's ARN, or else its name.
func (o *Object) Group() string {
	return cmp.Or(strings.TrimSpace(o.Spec.TargetGroupARN), strings.TrimSpace(o.Spec.TargetGroupName))
}

// GroupName returns the target group's.
func (o *Object) GroupName() string { return nlb.GroupName(o.Group()) }

// Names reports whether the group is the one that the binding asks for.
func (o *Object) Names(group *nlb.NamedGroup) bool {
	return o.Group() == group.ARN || o.Group() == group.Name
}

// Role returns the one to assume for the target group.
func (o *Object) Role() awsapi.Role {
	return awsapi.Role{ARN: strings.TrimSpace(o.Spec.RoleARN), ExternalID: o.Spec.ExternalID}
}

// IsForAService reports whether LBC made it for a Service's load balancer. It is then served through that Service.
func (o *Object) IsForAService() bool { return o.Labels[ServiceLabel] != "" }

// IsForARoute reports whether LBC made a binding for an Ingress or a Gateway.
func IsForARoute(object metav1.Object) bool {
	for key := range object.GetLabels() {
		if strings.HasPrefix(key, "ingress.k8s.aws/") || strings.HasPrefix(key, "gateway.k8s.aws") {
			return true
		}
	}
	return false
}

// AsksTheSame reports whether two copies differ in nothing that a sync heeds.
func (o *Object) AsksTheSame(other *Object) bool {
	return o.UID == other.UID && equality.Semantic.DeepEqual(o.Spec, other.Spec) &&
		o.DeletionTimestamp.Equal(other.DeletionTimestamp) && slices.Equal(o.Finalizers, other.Finalizers) &&
		o.IsForAService() == other.IsForAService()
}
