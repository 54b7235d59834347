package spec

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

const allocationPrefix = "eipalloc-"

var elasticIP = syntax[string]{"`eipalloc-…` or `Name` tags", func(value string) (string, error) {
	if strings.Contains(strings.ToLower(value), allocationPrefix) {
		return prefixed(allocationPrefix).parse(value)
	}
	if utf8.RuneCountInString(value) > awsapi.MaxTagValueLength {
		return "", fmt.Errorf("want a Name tag of at most %d characters", awsapi.MaxTagValueLength)
	}
	return value, nil
}}

func isAllocationID(value string) bool { return strings.HasPrefix(value, allocationPrefix) }

// ElasticIPNames returns those of ElasticIPs that are Name tags.
func (s *Spec) ElasticIPNames() []string {
	return slices.DeleteFunc(slices.Clone(s.ElasticIPs), isAllocationID)
}

// WithAllocationIDs returns the Spec with an ID in place of each Name tag. It takes the IDs that bear each tag.
func (s *Spec) WithAllocationIDs(byName map[string][]string) (*Spec, error) {
	resolved := *s
	resolved.ElasticIPs = slices.Clone(s.ElasticIPs)
	for i, name := range s.ElasticIPs {
		switch ids := byName[name]; {
		case isAllocationID(name):
		case len(ids) == 1:
			resolved.ElasticIPs[i] = ids[0]
		default:
			return s, fmt.Errorf("annotation eip-allocations: %d Elastic IPs have the Name tag %s; it takes exactly "+
				"one, or an ID that starts with %s",
				len(ids), quote(name), allocationPrefix)
		}
	}
	return &resolved, nil
}
