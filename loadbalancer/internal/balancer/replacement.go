package balancer

import (
	"fmt"
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Mismatches returns what the Service asks for that only a new load balancer can have.
func (lb LoadBalancer) Mismatches(wanted *spec.Spec) []string {
	if !lb.Exists || wanted.Kind == spec.External {
		return nil
	}
	isNLB, hasGroups := lb.Kind == spec.Network && wanted.Kind == spec.Network, len(lb.GroupIDs) > 0
	var found []string
	for _, aspect := range []struct {
		differs bool
		wanted  string
	}{
		{lb.Kind != wanted.Kind, "kind " + string(wanted.Kind)},
		{lb.Internal != wanted.Internal, "scheme " + wanted.Scheme()},
		{wanted.Name != "" && wanted.Name != lb.Name, "name " + wanted.Name},
		{wanted.AsksOtherTargetType, "the other target type"},
		{isNLB && !hasGroups && wanted.AsksForGroups(), "security groups"},
		{isNLB && hasGroups && wanted.SecurityGroups.Disabled, "no security group"},
	} {
		if aspect.differs {
			found = append(found, aspect.wanted)
		}
	}
	return found
}

// CheckReplacement returns why no new load balancer can take this one's place, or nil.
func (lb LoadBalancer) CheckReplacement(wanted *spec.Spec) error {
	if err := wanted.Refusal(true); err != nil {
		return err
	}
	for _, address := range wanted.FixedAddresses() {
		if slices.Contains(lb.FixedAddresses, address) {
			return fmt.Errorf("the load balancer cannot be replaced without a gap, as %s cannot be on two at once; "+
				"list other addresses for the new one, or undo the edit", address)
		}
	}
	return nil
}

// SuccessorHints returns those with which this one's successor begins.
// Pods may rely on the absence of a dormant value, and clients on what the Service has left unsaid.
func (lb LoadBalancer) SuccessorHints(wanted *spec.Spec) record.Hints {
	hints := record.Hints{KnowsDormant: true, SettingsVersion: spec.SettingsVersion, Defaults: wanted.Defaults,
		Predecessor: &record.Predecessor{
			Internal: lb.Internal, Pods: lb.TargetGroups.TargetType() == traffic.IP,
		},
	}
	for _, setting := range wanted.Dormant {
		if setting.Name != spec.TargetTypeSwitch {
			hints.Dormant.Add(setting.Key())
		}
	}
	return hints
}
