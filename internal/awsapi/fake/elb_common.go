package fake

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// This file holds what the two ELB APIs have in common.

const (
	validationError      = "ValidationError"
	invalidConfiguration = "InvalidConfigurationRequest"
	balancerNotFound     = "LoadBalancerNotFound"
	listenerNotFound     = "ListenerNotFound"

	internal       = "internal"
	internetFacing = "internet-facing"

	maxPerDescribe = 20
)

var (
	elbName    = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)
	elbTagText = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)
)

func invalidIf(invalid bool, format string, args ...any) error {
	return refuseIf(invalid, validationError, format, args...)
}

func conflictIf(conflict bool, format string, args ...any) error {
	return refuseIf(conflict, invalidConfiguration, format, args...)
}

func checkName(name string) error {
	return invalidIf(!elbName.MatchString(name), "The name '%s' must be 1 to 32 letters, digits or inner hyphens", name)
}

func checkScheme(scheme string) error {
	return refuseIf(!oneOf(scheme, internal, internetFacing), "InvalidScheme", "Invalid scheme '%s'", scheme)
}

func checkRange(what string, value, low, high int32) error {
	return invalidIf(value < low || value > high, "%s must be %d to %d, not %d", what, low, high, value)
}

func checkPort(port int32) error { return checkRange("A port", port, 1, 65535) }

func checkCount(what string, count, low, high int) error {
	return invalidIf(count < low || count > high, "A call takes %d to %d %s, not %d", low, high, what, count)
}

func required(what string, count int) error {
	return invalidIf(count == 0, "%s must be specified", what)
}

func elbPage[T any](s *state, items []T, key func(T) string, marker *string, size *int32) ([]T, *string, error) {
	limit := int32(400)
	assign(&limit, size)
	if err := checkRange("PageSize", limit, 1, 400); err != nil {
		return nil, nil, err
	}
	items, next := page(s, items, key, marker, int(limit))
	return items, next, nil
}

// named returns the resources with these names or ARNs, ordered by name.
func named[T any](namesOrARNs []string, find func(string) (T, error)) ([]T, error) {
	found := map[string]T{}
	err := firstError(namesOrARNs, func(id string) (err error) {
		found[nameIn(id)], err = find(id)
		return err
	})
	return sortedValues(found), cmp.Or(checkCount("names or ARNs", len(namesOrARNs), 0, maxPerDescribe), err)
}

type tag struct{ key, value *string }

func (s *state) addELBTags(tags awsapi.Tags, list []tag) error {
	seen := map[string]bool{}
	err := firstError(list, func(t tag) error {
		key, value := aws.ToString(t.key), aws.ToString(t.value)
		repeated := seen[key]
		tags[key], seen[key] = value, true
		return cmp.Or(
			invalidIf(!validTag(key, value) || !elbTagText.MatchString(key+value), "Invalid tag %q=%q", key, value),
			refuseIf(repeated, "DuplicateTagKeys", "The tag key %q is repeated", key))
	})
	return cmp.Or(err, refuseIf(s.overTagQuota(tags), "TooManyTags", "The quota of tags has been reached"))
}

func removeELBTags(tags awsapi.Tags, keys []string) error {
	return cmp.Or(required("Tag keys", len(keys)), firstError(keys, func(key string) error {
		delete(tags, key)
		return invalidIf(!validTag(key, ""), "Invalid tag key %q", key)
	}))
}

// checkSubnets checks the subnets that a load balancer would have. Only those it lacks need room.
func (s *state) checkSubnets(vpc string, ids, current []string) error {
	zones := map[string]bool{}
	return firstError(ids, func(id string) error {
		subnet, ok := s.Subnets[id]
		taken := zones[subnet.Zone]
		zones[subnet.Zone] = true
		return cmp.Or(
			refuseIf(!ok, "SubnetNotFound", "The subnet ID '%s' is not valid", id),
			refuseIf(subnet.VPCID != vpc, "InvalidSubnet", "The subnet '%s' is in another VPC", id),
			conflictIf(taken, "A load balancer cannot be attached to multiple subnets in the same Availability Zone"),
			invalidIf(s.Zones[subnet.Zone].Type != AvailabilityZone || subnet.OutpostARN != "",
				"The subnet '%s' is not in an Availability Zone", id),
			refuseIf(subnet.FreeAddresses < 8 && !slices.Contains(current, id), "InvalidSubnet",
				"The subnet '%s' needs at least 8 free addresses", id))
	})
}

func (s *state) checkGroups(vpc string, ids []string) error {
	return cmp.Or(
		conflictIf(len(ids) > s.Quotas.SecurityGroupsPerLoadBalancer, "Too many security groups"),
		firstError(ids, func(id string) error {
			return refuseIf(!s.SecurityGroups[id].usableIn(vpc), "InvalidSecurityGroup",
				"The security group '%s' is not valid", id)
		}))
}

func (s *state) checkCertificate(arn string) error {
	return refuseIf(!strings.HasPrefix(arn, "arn:") || slices.Contains(s.MissingCertificates, arn),
		"CertificateNotFound", "Certificate '%s' not found", arn)
}

// release leaves a deleted load balancer's interfaces behind for a while.
func (s *state) release(interfaces []Interface) {
	if s.InterfacesLinger == 0 {
		return
	}
	for _, eni := range interfaces {
		eni.GoneAt = s.after(s.InterfacesLinger)
		s.Interfaces[eni.ID] = eni
	}
}
