package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var underCompatible = lab.Controller{Config: "[LoadBalancer]\nProfile = compatible\n"}

var underFull = lab.Controller{Config: "[LoadBalancer]\nProfile = full\n"}

const backendGroupPrefix = "k8s-nlb-backend-"

// liveNLB reads one Service's NLB back from AWS, as short texts.
type liveNLB struct {
	*lab.NLB
	t       *testing.T
	l       *lab.Lab
	service *v1.Service
}

func words(values ...any) string { return strings.Join(strings.Fields(fmt.Sprintln(values...)), " ") }

// keyValue is an ELBv2 tag or attribute.
type keyValue interface {
	elbv2types.Tag | elbv2types.LoadBalancerAttribute | elbv2types.ListenerAttribute | elbv2types.TargetGroupAttribute
}

// valueOf returns the value of an ELBv2 tag or attribute.
func valueOf[P keyValue](pairs []P, key string) string {
	for _, pair := range pairs {
		if tag := elbv2types.Tag(pair); *tag.Key == key {
			return aws.ToString(tag.Value)
		}
	}
	return "unset"
}

func (n liveNLB) eachListener(read func(lab.Listener) string) string {
	var texts []string
	for _, listener := range n.Listeners {
		texts = append(texts, read(listener))
	}
	return strings.Join(texts, ", ")
}

func (n liveNLB) attribute(key string) string {
	input := &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: n.LoadBalancerArn}
	return valueOf(must(n.l.ELBv2.DescribeLoadBalancerAttributes(n.t.Context(), input))(n.t).Attributes, key)
}

func (n liveNLB) listenerAttribute(key string) string {
	return n.eachListener(func(listener lab.Listener) string {
		input := &elbv2.DescribeListenerAttributesInput{ListenerArn: listener.ListenerArn}
		return valueOf(must(n.l.ELBv2.DescribeListenerAttributes(n.t.Context(), input))(n.t).Attributes, key)
	})
}

func (n liveNLB) groupAttribute(key string) string {
	return n.eachListener(func(listener lab.Listener) string {
		input := &elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: listener.Group.TargetGroupArn}
		return valueOf(must(n.l.ELBv2.DescribeTargetGroupAttributes(n.t.Context(), input))(n.t).Attributes, key)
	})
}

// tag reads a tag of the load balancer, its first listener and that listener's target group.
func (n liveNLB) tag(key string) string {
	arns := []string{*n.LoadBalancerArn, *n.Listeners[0].ListenerArn, *n.Listeners[0].Group.TargetGroupArn}
	var values []string
	described := must(n.l.ELBv2.DescribeTags(n.t.Context(), &elbv2.DescribeTagsInput{ResourceArns: arns}))(n.t)
	for _, resource := range described.TagDescriptions {
		values = append(values, valueOf(resource.Tags, key))
	}
	return words(values)
}

// certificates lists the names of a listener's certificates, the default first.
func (n liveNLB) certificates(listener lab.Listener) (names []string) {
	described := must(n.l.ELBv2.DescribeListenerCertificates(n.t.Context(), &elbv2.DescribeListenerCertificatesInput{
		ListenerArn: listener.ListenerArn,
	}))(n.t)
	for _, certificate := range described.Certificates {
		names = append(names, strings.TrimPrefix(*certificate.CertificateArn, lab.CertificatePrefix))
	}
	return names
}

// groups returns the IDs of the NLB's security groups by "own", "backend" or an operator's name.
func (n liveNLB) groups() map[string]string {
	ids := map[string]string{}
	for _, group := range must(n.l.EC2.DescribeSecurityGroups(n.t.Context(), nil))(n.t).SecurityGroups {
		switch name, id := *group.GroupName, *group.GroupId; {
		case !slices.Contains(n.SecurityGroups, id):
		case strings.HasPrefix(name, backendGroupPrefix):
			ids["backend"] = id
		case strings.HasPrefix(name, "k8s-"):
			ids["own"] = id
		default:
			ids[name] = id
		}
	}
	return ids
}

// sources lists whom the NLB's own group admits on TCP port 80.
func (n liveNLB) sources() (peers []string) {
	for _, rule := range n.l.Rules(n.groups()["own"]) {
		if rest, ok := strings.CutPrefix(rule, "tcp 80 from "); ok {
			peers = append(peers, strings.Fields(rest)[0])
		}
	}
	return peers
}

func (n liveNLB) statusPorts() (ports []string) {
	service := must(n.l.Kube.CoreV1().Services(lab.Namespace).
		Get(n.t.Context(), n.service.Name, metav1.GetOptions{}))(n.t)
	for _, port := range service.Status.LoadBalancer.Ingress[0].Ports {
		ports = append(ports, fmt.Sprint(port.Port, "/", port.Protocol))
	}
	return ports
}

func wantNoWarnings(t *testing.T, l *lab.Lab, services ...*v1.Service) {
	t.Helper()
	for _, service := range services {
		for _, event := range l.Events(service, v1.EventTypeWarning) {
			t.Errorf("%s has the warning %s: %s", service.Name, event.Reason, event.Message)
		}
	}
}
