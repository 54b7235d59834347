package nodefilter

import (
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

const (
	rolePrefix               = "node-role.kubernetes.io/"
	workerLabel              = rolePrefix + "worker"
	terminationHandlerPrefix = "aws-node-termination-handler/"
)

// roleMarks serve as labels and as taints.
var roleMarks = func() []cloudconfig.Mark {
	var marks []cloudconfig.Mark
	for _, role := range []string{"control-plane", "master", "controlplane", "etcd", "api-server"} {
		marks = append(marks, cloudconfig.Mark{Key: rolePrefix + role})
	}
	for _, key := range []string{
		"node.kubernetes.io/role", "node.alpha.kubernetes.io/role", "kubernetes.io/role",
		"kubeadm.alpha.kubernetes.io/role",
	} {
		marks = append(marks, cloudconfig.Mark{Key: key, Value: "control-plane"})
		marks = append(marks, cloudconfig.Mark{Key: key, Value: "master"})
	}
	return marks
}()

var departingTaints = []string{
	"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption", v1.TaintNodeOutOfService,
}

// marks are the built-in marks plus the configured ones.
type marks struct {
	labels, taints, tags []cloudconfig.Mark
	departing            []string
}

func newMarks(config cloudconfig.NodeFilter) marks {
	return marks{
		labels:    slices.Concat(roleMarks, config.ControlPlaneLabels),
		taints:    slices.Concat(roleMarks, config.ControlPlaneTaints),
		tags:      config.InstanceTagMarks(),
		departing: slices.Concat(departingTaints, config.DepartingTaints),
	}
}

// controlPlane returns the node's control-plane mark, or "" for a worker.
func (m marks) controlPlane(node *v1.Node, tags awsapi.Tags) (mark string, dedicated bool) {
	for _, taint := range node.Spec.Taints {
		matches := func(mark cloudconfig.Mark) bool { return mark.Key == taint.Key && mark.Accepts(taint.Value) }
		if !slices.ContainsFunc(m.taints, matches) {
			continue
		}
		mark = "taint " + taint.ToString()
		if taint.Effect == v1.TaintEffectNoSchedule || taint.Effect == v1.TaintEffectNoExecute {
			return mark, true
		}
	}
	if value, labelled := node.Labels[workerLabel]; labelled && !isFalseWord(value) {
		return "", false
	}
	for _, label := range m.labels {
		value, ok := node.Labels[label.Key]
		if ok && label.Accepts(value) && (label.Value != "" || !isFalseWord(value)) {
			return "label " + pair(label.Key, value), false
		}
	}
	for _, tag := range m.tags {
		if value, ok := tags[tag.Key]; ok && tag.Accepts(value) {
			return "EC2 tag " + pair(tag.Key, value), false
		}
	}
	return mark, false
}

// departure returns the taint or annotation that announces the node's end, or "".
func (m marks) departure(node *v1.Node) string {
	for _, taint := range node.Spec.Taints {
		if slices.Contains(m.departing, taint.Key) || strings.HasPrefix(taint.Key, terminationHandlerPrefix) {
			return "taint " + taint.Key
		}
	}
	return when(node.Annotations[DrainAnnotation] != "", "annotation "+DrainAnnotation)
}

// exclusion returns the exclude label, read as the framework reads it, or "".
func exclusion(node *v1.Node) string {
	value, labelled := node.Labels[v1.LabelNodeExcludeBalancers]
	if !labelled {
		return ""
	}
	if excluded, err := strconv.ParseBool(value); err == nil && !excluded {
		return ""
	}
	return "label " + pair(v1.LabelNodeExcludeBalancers, value)
}

func isFalseWord(value string) bool { return strings.EqualFold(value, "false") }

func pair(key, value string) string {
	if value == "" {
		return key
	}
	return key + "=" + value
}
