package awsapi

import (
	"slices"
	"strings"
)

// Access says where AWS is and which role to take there.
type Access struct {
	Region string
	// RoleARN, if set, is assumed for every call. SourceARN is shown to STS when it is.
	RoleARN   string
	SourceARN string
	Overrides []Override
	// Rates is the zero value for no pacing.
	Rates Rates
}

// Override replaces the endpoint of a service in one region.
type Override struct {
	Service       string
	Region        string
	URL           string
	SigningRegion string
	// SigningName is empty for the service's own.
	SigningName string
}

// The names by which an Override reaches each client. The SDK's service ID comes
// first and wins over the endpoint ID that files written for SDK v1 hold.
var (
	ec2Names      = []string{"EC2"}
	elbNames      = []string{"Elastic Load Balancing", "elasticloadbalancing"}
	elbv2Names    = []string{"Elastic Load Balancing v2", "elasticloadbalancing"}
	stsNames      = []string{"STS"}
	metadataNames = []string{"ec2imds", "ec2metadata"}
)

// OverridableServices returns the values of Override.Service that have an effect, in any case.
func OverridableServices() []string {
	return slices.Concat(ec2Names, elbNames, elbv2Names, stsNames, metadataNames)
}

// AppliesIn reports whether the override is for that region. Instance metadata has no region.
func (o Override) AppliesIn(region string) bool {
	return o.Region == region || slices.ContainsFunc(metadataNames, o.isFor)
}

func (o Override) isFor(service string) bool { return strings.EqualFold(o.Service, service) }

func (a Access) override(names []string) (Override, bool) {
	for _, name := range names {
		for _, override := range a.Overrides {
			if override.isFor(name) && override.AppliesIn(a.Region) {
				return override, true
			}
		}
	}
	return Override{}, false
}
