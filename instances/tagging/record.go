package tagging

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const (
	// digestLabel is shared with kubernetes/cloud-provider-aws, so neither repeats the other's work.
	digestLabel = "k8s.io/cloud-provider-aws"
	// recordAnnotation holds, as a JSON object, the tags that this controller has put on the instance.
	recordAnnotation = "k8s.io/cloud-provider-aws-tags"
)

func digest(tags awsapi.Tags) string {
	var pairs []string
	for key, value := range tags {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(pairs, ","))))
}

// recorded reads a damaged record as empty; the next sync rewrites it.
func recorded(node *v1.Node) awsapi.Tags {
	var tags awsapi.Tags
	if json.Unmarshal([]byte(node.Annotations[recordAnnotation]), &tags) != nil {
		return nil
	}
	return tags
}

func encode(tags awsapi.Tags) string {
	text, _ := json.Marshal(tags) // Strings always encode.
	return string(text)
}

// change is the work for one instance.
type change struct {
	instanceID  string
	nodes       []*v1.Node
	add, remove awsapi.Tags
	// addErr and removeErr are the outcomes.
	addErr, removeErr error
}

// planChange takes the instance's Nodes, of which none means that its Node was deleted.
func planChange(instanceID string, nodes []*v1.Node, want awsapi.Tags) *change {
	planned := &change{instanceID: instanceID, nodes: nodes, remove: awsapi.Tags{}}
	if len(nodes) == 0 {
		planned.remove = want
		return planned
	}
	for _, node := range nodes {
		if node.Labels[digestLabel] != digest(want) {
			planned.add = want
		}
		maps.Copy(planned.remove, recorded(node))
	}
	// Losing its cluster tag would take a live Node out of every load balancer.
	maps.DeleteFunc(planned.remove, func(key, _ string) bool {
		_, wanted := want[key]
		return wanted || awsapi.IsClusterTag(key)
	})
	return planned
}
