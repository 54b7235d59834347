package spec

import "github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"

// Recorded returns the Service with the defaults that it has had since its first load balancer, if it has had one.
// So a change of DefaultType or DefaultScheme changes only what new Services get.
func (s *Spec) Recorded(hints record.Hints) *Spec {
	if !hints.KnowsDefaults() {
		return s
	}
	same := *s
	same.source.recorded = &hints.Defaults
	if s.Defaults == hints.Defaults && s.AsWritten == nil {
		return &same
	}
	return same.source.read()
}

// currentDefaults takes a configured default for a live load balancer only if that has it already.
func (s source) currentDefaults() record.Defaults {
	configured := record.Defaults{NLB: s.config.DefaultsToNLB, Internal: s.config.DefaultsToInternal}
	switch {
	case s.recorded != nil:
		return *s.recorded
	case s.live == nil:
		return configured
	}
	return record.Defaults{
		NLB:      configured.NLB && s.live.Kind == Network,
		Internal: configured.Internal && s.live.Internal,
	}
}
