package noderole

import (
	"encoding/json"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

const (
	labelPrefix = "node-role.kubernetes.io/"
	tagPrefix   = "k8s.io/role/"
	// recordAnnotation lists the roles that this controller set. It holds no whole keys,
	// so a kubelet that edits it cannot have any other label removed.
	recordAnnotation = "k8s.io/cloud-provider-aws-roles"

	controlPlane = "control-plane"
	master       = "master"
)

// isNamedFor guards against a kubelet that claims another instance's provider ID.
func isNamedFor(node *v1.Node, instance *inventory.Instance) bool {
	return node.Name == instance.ID || strings.EqualFold(node.Name, instance.PrivateDNSName)
}

// rolesOf returns the roles that the tags give, and the role tags that no label can express.
func rolesOf(tags awsapi.Tags, config cloudconfig.Config) (roles sets.Set[string], unusable []string) {
	roles = sets.New[string]()
	for key := range tags {
		switch role, isRole := strings.CutPrefix(key, tagPrefix); {
		case !isRole || role == master:
		case len(validation.IsQualifiedName(labelPrefix+role)) > 0:
			unusable = append(unusable, key)
		default:
			roles.Insert(role)
		}
	}
	for _, mark := range config.NodeFilter.InstanceTagMarks() {
		if value, tagged := tags[mark.Key]; tagged && mark.Accepts(value) {
			roles.Insert(controlPlane)
		}
	}
	if config.NodeRole.MasterLabel && roles.Has(controlPlane) {
		roles.Insert(master)
	}
	return roles, unusable
}

// metadataPatch is a merge patch, in which nil removes a key.
type metadataPatch struct {
	// ResourceVersion keeps a stale view from claiming a label that someone else has just set.
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations"`
}

// patchFor returns nil for a Node that needs no change.
func patchFor(node *v1.Node, roles sets.Set[string]) []byte {
	recorded := sets.New(strings.Split(node.Annotations[recordAnnotation], ",")...).Delete("")
	ours, labels := recorded.Intersection(roles), map[string]*string{}
	for role := range roles.Union(recorded) {
		switch _, labelled := node.Labels[labelPrefix+role]; {
		case roles.Has(role) && !labelled:
			labels[labelPrefix+role] = new("")
			ours.Insert(role)
		case !roles.Has(role) && labelled:
			labels[labelPrefix+role] = nil
		}
	}
	if len(labels) == 0 && ours.Equal(recorded) {
		return nil
	}
	var record *string
	if ours.Len() > 0 {
		record = new(strings.Join(sets.List(ours), ","))
	}
	patch, _ := json.Marshal(map[string]metadataPatch{ // Strings always encode.
		"metadata": {node.ResourceVersion, labels, map[string]*string{recordAnnotation: record}},
	})
	return patch
}
