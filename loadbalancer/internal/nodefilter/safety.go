package nodefilter

import "slices"

// admitLastResort fills a load balancer that soft rules alone would leave empty.
func admitLastResort(verdicts []Verdict) {
	if slices.ContainsFunc(verdicts, func(v Verdict) bool { return v.Target }) {
		return
	}
	candidate := func(v Verdict) bool { return v.soft && (v.Reason != ControlPlane || !v.Node.dedicated) }
	registered := func(v Verdict) bool { return v.registered }
	tiers := []func(Verdict) bool{registered, fitControlPlane, stayingControlPlane, isControlPlane, func(v Verdict) bool { return v.Reason == NotReady }}

	// In a cluster of control-plane nodes only, keeping just the registered ones
	// would shut every later node out, and keep a departing one in, for good.
	if !slices.ContainsFunc(verdicts, func(v Verdict) bool { return candidate(v) && v.registered && !isControlPlane(v) }) {
		tiers[0], tiers[1] = fitControlPlane, registered
	}
	for _, inTier := range tiers {
		admitted := false
		for i, v := range verdicts {
			if candidate(v) && inTier(v) {
				verdicts[i].admit(LastResort)
				admitted = true
			}
		}
		if admitted {
			return
		}
	}
}

func isControlPlane(v Verdict) bool { return v.Reason == ControlPlane }

// stayingControlPlane nodes are fit once registered, and would at once displace any that joined with them.
func stayingControlPlane(v Verdict) bool {
	return isControlPlane(v) && v.Node.departing == "" && v.Node.cordoned == ""
}

func fitControlPlane(v Verdict) bool {
	return stayingControlPlane(v) && (v.registered || v.Node.notReady == "")
}

// keepLastHealthy holds back soft removals while the nodes that would be left
// are still starting. It reports whether health decided anything.
func keepLastHealthy(verdicts []Verdict, health map[string]Health) bool {
	leaving := func(v Verdict) bool { return v.soft && v.registered && !v.Target }
	if !slices.ContainsFunc(verdicts, leaving) {
		return false
	}
	// Where AWS may not be asked, a target that has had time to start is taken for healthy.
	anyTarget, anyStarting, anyUnknown := false, false, false
	for _, v := range verdicts {
		if !v.Target {
			continue
		}
		state := health[v.Node.InstanceID]
		if state == Healthy {
			return false
		}
		anyTarget, anyStarting, anyUnknown = true, anyStarting || state == Starting || !v.registered, anyUnknown || state == HealthUnknown
	}
	for i, v := range verdicts {
		if state := health[v.Node.InstanceID]; anyStarting && !anyUnknown && leaving(v) && (state == Healthy || state == HealthUnknown) {
			verdicts[i].admit(LastHealthy)
		}
	}
	return anyTarget
}
