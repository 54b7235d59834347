package securitygroup

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"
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

// sharedDescription marks rules from a group that several of a cluster's load balancers may carry.
func sharedDescription(clusterID string) string {
	// A tag can hold any letter, and a description only ASCII.
	if utf8.RuneCountInString(clusterID) != len(clusterID) {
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
