package securitygroup

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// Descriptions of node rules. These strings are stored in AWS: never change one.
const (
	clientPrefix = "kubernetes.io/rule/nlb/client="
	healthPrefix = "kubernetes.io/rule/nlb/health="
	// mtuDescription is shared by all NLBs.
	mtuDescription = "kubernetes.io/rule/nlb/mtu"
)

// clientDescription marks an NLB's rules for client traffic.
func clientDescription(loadBalancer string) string { return clientPrefix + loadBalancer }

// healthDescription marks an NLB's rules for health checks.
func healthDescription(loadBalancer string) string { return healthPrefix + loadBalancer }

var describable = regexp.MustCompile(`^[a-zA-Z0-9 ._:/()#,@\[\]+=&;{}!$*-]*$`)

// sharedDescription marks rules from a group that several of a cluster's load balancers may carry.
func sharedDescription(clusterID string) string {
	// An EC2 tag can hold any character, and a description only some.
	if !describable.MatchString(clusterID) {
		clusterID = fmt.Sprintf("%.8x", sha256.Sum256([]byte(clusterID)))
	}
	return "kubernetes.io/rule/shared=" + clusterID
}

// NamedOwner returns the load balancer that a description names, or "".
func NamedOwner(description string) string {
	for _, prefix := range []string{clientPrefix, healthPrefix} {
		if name, ok := strings.CutPrefix(description, prefix); ok {
			return name
		}
	}
	return ""
}
