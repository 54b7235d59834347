package decide

import (
	"cmp"
	"math"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// EffectiveSpec returns the Service as it applies to the load balancer.
//
// The first configuration sync of a live load balancer works out what is dormant: the values that AWS does not
// have. It compares plans to tell, so that no setting needs a test of its own, and a takeover makes no write.
func EffectiveSpec(asked *spec.Spec, in Input, claims securitygroup.Claims) *spec.Spec {
	observed := in.Observed
	if in.Hints.KnowsDormant || !observed.Exists || observed.Settings == nil {
		return observed.EffectiveSpec(asked, in.Hints)
	}
	try := func(isDormant func(spec.Setting) bool) trial {
		in.Wanted = observed.EffectiveSpecWith(asked, isDormant)
		return trial{in.Wanted, isDormant, distanceOf(in, claims)}
	}
	best := try(func(spec.Setting) bool { return true })
	if len(best.wanted.Dormant) == 0 {
		return best.wanted
	}
	// Some values make sense only together, so the search starts from whichever end is nearer.
	if awake := try(func(spec.Setting) bool { return false }); awake.beats(best) {
		best = awake
	}
	for improved := true; improved; {
		// It takes the best of all single changes: the first that helps may hide a setting that helps more.
		from := best
		improved = false
		for _, setting := range from.wanted.Settings() {
			if other := try(from.toggling(setting)); other.beats(best) {
				best, improved = other, true
			}
		}
	}
	return best.wanted
}

// trial is one choice of dormant settings.
type trial struct {
	wanted    *spec.Spec
	isDormant func(spec.Setting) bool
	distance  distance
}

// beats prefers the trial that is nearer to AWS, and then the one that leaves less out.
func (t trial) beats(other trial) bool {
	return cmp.Or(
		cmp.Compare(t.distance.reverts, other.distance.reverts),
		cmp.Compare(t.distance.changes, other.distance.changes),
		cmp.Compare(t.distance.unknowns, other.distance.unknowns),
		cmp.Compare(len(t.wanted.Dormant), len(other.wanted.Dormant)),
	) < 0
}

func (t trial) toggling(setting spec.Setting) func(spec.Setting) bool {
	return func(other spec.Setting) bool { return t.isDormant(other) != (other.Name == setting.Name) }
}

// distance is how far AWS is from a Spec.
type distance struct {
	// reverts counts the values that are known to be applied, and that the Spec would undo or leave out.
	// It is better to refuse a Service for a slip than to take that for a value that was never applied.
	reverts int
	changes int
	// unknowns counts what cannot be made, or cannot be told from AWS.
	unknowns int
}

func distanceOf(in Input, claims securitygroup.Claims) distance {
	refused := distance{changes: math.MaxInt}
	goal := Configuration(in)
	if goal.Refusal != nil {
		return refused
	}
	decision, err := Decide(goal, in.Observed.SecurityGroups, claims)
	if err != nil {
		return refused
	}
	found := distance{changes: len(decision.Waits), unknowns: decision.Unread + len(goal.balancer.Noted)}
	for _, step := range decision.Plan {
		found.changes += 1 + len(step.Changes)
	}
	if in.Wanted.Kind != spec.Network {
		return found
	}
	found.reverts = goal.Update.Reverts() + decision.unasked
	own := goal.ownGroup(spec.Network).Find(in.Observed.SecurityGroups, in.ID.Cluster)
	if own.AdmitsPrefixList() && len(in.Wanted.SecurityGroups.PrefixLists) == 0 {
		found.reverts++
	}
	if in.Targets.Len() == 0 && in.Wanted.SecurityGroups.NodeRules == spec.WithoutNodeRules {
		// Without targets it has no node rules either way.
		found.unknowns++
	}
	return found
}
