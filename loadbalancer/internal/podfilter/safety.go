package podfilter

import (
	"slices"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nodefilter"
)

// admitLastResort fills a target group that would be empty only because its pods' nodes are leaving.
func admitLastResort(verdicts []Verdict) {
	if slices.ContainsFunc(verdicts, func(v Verdict) bool { return v.IsTarget }) {
		return
	}
	for i := range verdicts {
		if v := &verdicts[i]; v.Reason == NodeLeaving {
			v.IsTarget, v.Exception = true, nodefilter.LastResort
		}
	}
}

// keepLastHealthy holds leaving targets that still answer, while no wanted one does.
func (in Input) keepLastHealthy(verdicts []Verdict) {
	othersAreComing := false
	for _, v := range verdicts {
		switch {
		case !v.IsTarget:
		case in.HealthIsFresh && v.Health == nodefilter.Healthy:
			return
		case !in.HealthIsFresh || v.Health != nodefilter.Unhealthy || !v.WaitsSince.IsZero():
			othersAreComing = true
		}
	}
	for i := range verdicts {
		v := &verdicts[i]
		// A node that has lost the API server has its pods marked unready, though they may run on.
		mayServe := (v.Terminating && v.Serving) || v.Reason == NodeLeaving ||
			(v.Reason == NotReady && !in.NodeIsReady(v.Node))
		switch {
		case v.IsTarget || v.Health == 0 || v.PodIsGone || (!othersAreComing && !mayServe):
		case !in.HealthIsFresh:
			v.IsTarget, v.Exception = true, nodefilter.HealthUnread
		case v.Health == nodefilter.Healthy:
			v.IsTarget, v.Exception = true, nodefilter.LastHealthy
		}
	}
}

// makeRoom lets a quarter of the held targets go at a time, while they fill the quota and no wanted one has a place.
func (in Input) makeRoom(verdicts []Verdict) {
	var held []*Verdict
	isWaiting := false
	for i := range verdicts {
		switch v := &verdicts[i]; {
		case v.Exception == nodefilter.LastHealthy:
			held = append(held, v)
		case v.IsTarget && v.Health != 0:
			return
		case v.IsTarget:
			isWaiting = true
		}
	}
	if !in.IsFull || !isWaiting || len(held) == 0 {
		return
	}
	few := max(1, (len(held)+in.Draining)/4)
	for _, v := range held[:max(0, few-in.Draining)] {
		v.IsTarget, v.Exception = false, ""
	}
}
