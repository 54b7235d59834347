package loadbalancer

import "testing"

func TestTargetsNeedEveryLabelAndFollowRelabelling(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind serviceEdit) {
		h := newHarness(t)
		edge, fast := label("pool", "edge"), label("disk", "fast")
		h.addNode("w1", edge, fast)
		h.addNode("w2", edge, fast)
		h.addNode("w3", edge)
		h.addNode("w4", fast)
		h.create(svcName, kind, annotate("target-node-labels", "pool=edge,disk=fast"))
		h.wantTargets(svcName, "w1", "w2")

		h.editNode("w1", label("pool", "batch"))
		h.editNode("w4", edge)
		h.followNodes()
		h.wantTargets(svcName, "w2", "w4")
	})
}
