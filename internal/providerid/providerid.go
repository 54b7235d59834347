// Package providerid reads and writes a Node's spec.providerID.
package providerid

import "strings"

// Kind says what a provider ID names.
type Kind int

// The kinds of provider ID.
const (
	Empty Kind = iota
	EC2
	Fargate
	// Foreign is another cloud's ID, or one that cannot be read.
	Foreign
)

const maxInstanceIDLength = 64

// Parse returns the kind of a provider ID and, for EC2 and Fargate, its last
// path segment: the instance ID or the Fargate node's name.
func Parse(providerID string) (kind Kind, name string) {
	if providerID == "" {
		return Empty, ""
	}
	name = providerID
	if rest, isURL := strings.CutPrefix(providerID, "aws://"); isURL {
		rest = strings.TrimRight(rest, "/")
		slash := strings.LastIndexByte(rest, '/')
		if slash < 0 {
			return Foreign, ""
		}
		name = rest[slash+1:]
	}
	switch {
	case IsInstanceID(name):
		return EC2, name
	case strings.HasPrefix(name, "fargate-") && !strings.Contains(name, "/"):
		return Fargate, name
	}
	return Foreign, ""
}

// IsInstanceID reports whether s has the shape of an EC2 instance ID. Kubelets
// choose their own provider ID, so nothing else may reach an EC2 filter.
func IsInstanceID(s string) bool {
	digits, ok := strings.CutPrefix(s, "i-")
	return ok && digits != "" && len(s) <= maxInstanceIDLength && !strings.ContainsFunc(digits, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z')
	})
}

// Format returns the provider ID of an EC2 instance.
func Format(zone, instanceID string) string { return "aws:///" + zone + "/" + instanceID }
