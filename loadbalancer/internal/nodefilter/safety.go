package nodefilter

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// keepOnlyEndpoints holds the nodes that are being deleted while no other target has a pod of a Local Service.
func keepOnlyEndpoints(verdicts []Verdict, endpointNodes sets.Set[string]) {
	hasEndpoint := func(v Verdict) bool { return v.Target && endpointNodes.Has(v.Node.Name) }
	if endpointNodes.Len() == 0 || slices.ContainsFunc(verdicts, hasEndpoint) {
		return
	}
	for i := range verdicts {
		if v := &verdicts[i]; v.Reason == NodeDeleting && v.soft {
			v.admit(OnlyEndpoints)
		}
	}
}

// admitLastResort fills a load balancer that soft rules alone would leave empty.
func admitLastResort(verdicts []Verdict) {
	if slices.ContainsFunc(verdicts, isTarget) {
		return
	}
	candidate := func(v Verdict) bool { return v.soft && (v.Reason != ControlPlane || !v.Node.dedicated) }
	registered := func(v Verdict) bool { return v.registered }
	notReady := func(v Verdict) bool { return v.Reason == NotReady }
	tiers := []func(Verdict) bool{registered, readyControlPlane, stayingControlPlane, isControlPlane, notReady}

	// In a cluster of control-plane nodes only, keeping just the registered ones
	// would shut every later node out, and keep a departing one in, for good.
	registeredWorker := func(v Verdict) bool { return candidate(v) && v.registered && !isControlPlane(v) }
	if !slices.ContainsFunc(verdicts, registeredWorker) {
		tiers[0], tiers[1] = readyControlPlane, registered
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

func isTarget(v Verdict) bool       { return v.Target }
func isControlPlane(v Verdict) bool { return v.Reason == ControlPlane }

// stayingControlPlane nodes count as Ready once registered, and would at once displace any that joined with them.
func stayingControlPlane(v Verdict) bool {
	return isControlPlane(v) && !v.Node.fails(Departing) && !v.Node.fails(Cordoned)
}

func readyControlPlane(v Verdict) bool {
	return stayingControlPlane(v) && (v.registered || !v.Node.fails(NotReady))
}

// keepLastHealthy holds back the soft removal of a healthy node while some target group has no other healthy target.
func keepLastHealthy(verdicts []Verdict, targetGroups []map[string]Health) {
	var leaving []*Verdict
	for i := range verdicts {
		if v := &verdicts[i]; v.soft && v.registered && !v.Target {
			leaving = append(leaving, v)
		}
	}
	if len(leaving) == 0 || !slices.ContainsFunc(verdicts, isTarget) {
		return
	}
	if targetGroups == nil {
		for _, v := range leaving {
			v.admit(HealthUnread)
		}
	}
	for _, health := range targetGroups {
		// Where AWS may not be asked, a target that has had time to start is taken for healthy.
		serves := func(node *Node) bool {
			return health[node.InstanceID] == Healthy || health[node.InstanceID] == HealthUnknown
		}
		staysAndServes := func(v Verdict) bool { return v.Target && v.Exception != LastHealthy && serves(v.Node) }
		if slices.ContainsFunc(verdicts, staysAndServes) {
			continue
		}
		for _, v := range leaving {
			if serves(v.Node) || health[v.Node.InstanceID] == MaybeStarting {
				v.admit(LastHealthy)
			}
		}
	}
}
