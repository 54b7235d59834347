package balancer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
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
		{wanted.AsksOtherTargetType, "target type " + spec.TargetType(!wanted.Pods)},
		{isNLB && !hasGroups && wanted.AsksForGroups(), "security groups"},
		{isNLB && hasGroups && wanted.Groups.Disabled, "no security group"},
	} {
		if aspect.differs {
			found = append(found, aspect.wanted)
		}
	}
	return found
}

// NeedsSuccessor is the refusal of a load balancer that its Service has asked to replace.
type NeedsSuccessor struct {
	Mismatches []string
	// Hints are those with which the successor begins.
	Hints record.Hints
	// LeavesOpen says that this one lets in clients whom the Service now shuts out.
	LeavesOpen bool
}

func (n *NeedsSuccessor) Error() string {
	return "a new load balancer is needed for " + strings.Join(n.Mismatches, " and ")
}

// Replacement returns a NeedsSuccessor if the Service asks for one, or why it cannot have one, or nil.
func (lb LoadBalancer) Replacement(wanted *spec.Spec) error {
	mismatches := lb.Mismatches(wanted)
	if !wanted.Life.Replace || len(mismatches) == 0 {
		return nil
	}
	if err := wanted.Refusal(true); err != nil {
		return err
	}
	for _, address := range wanted.FixedAddresses() {
		if slices.Contains(lb.FixedAddresses, address) {
			return fmt.Errorf("the load balancer cannot be replaced without a gap, as %s cannot be on two at once; "+
				"list other addresses for the new one, or undo the edit", address)
		}
	}
	// Pods may rely on the absence of a dormant value, and clients on what the Service has left unsaid.
	hints := record.Hints{KnowsDormant: true, Predecessor: &record.Predecessor{
		Internal: lb.Internal, Pods: lb.TargetGroups.TargetType() == spec.TargetType(true),
	}}
	for _, setting := range wanted.Dormant {
		hints.Dormant.Add(setting.Key())
	}
	return &NeedsSuccessor{mismatches, hints, wanted.Internal && !lb.Internal}
}
