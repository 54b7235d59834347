package cloudconfig

import "slices"

// Accepts reports whether a label, taint or tag that has the mark's key is the mark.
func (m Mark) Accepts(value string) bool { return m.Value == "" || m.Value == value }

var controlPlaneInstanceTags = []Mark{
	{Key: "k8s.io/role/control-plane"},
	{Key: "k8s.io/role/master"},
	{Key: "sigs.k8s.io/cluster-api-provider-aws/role", Value: "control-plane"},
}

// InstanceTagMarks returns every EC2 tag that marks a control-plane instance.
func (f NodeFilter) InstanceTagMarks() []Mark {
	return slices.Concat(controlPlaneInstanceTags, f.ControlPlaneInstanceTags)
}
