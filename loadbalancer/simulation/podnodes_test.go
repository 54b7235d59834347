package simulation

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func ofADaemonSet(p *v1.Pod) {
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
}

func static(p *v1.Pod) { p.Annotations = map[string]string{v1.MirrorPodAnnotationKey: "hash"} }

func drainedBy(who string) nodeEdit {
	return func(n *v1.Node) { n.Annotations = map[string]string{"cloud-provider-aws-elb/drain": who} }
}

func beingDeleted(n *v1.Node) {
	n.DeletionTimestamp, n.Finalizers = new(metav1.Now()), []string{"karpenter.sh/termination"}
}

func TestPodsLeaveWithTheirNode(t *testing.T) {
	evictable := func(*v1.Pod) {}
	for name, c := range map[string]struct {
		pod    func(*v1.Pod)
		node   nodeEdit
		leaves bool
	}{
		"a DaemonSet's, under drain":           {ofADaemonSet, drainedBy("requested"), true},
		"a Deployment's, under drain":          {evictable, drainedBy("requested"), true},
		"a DaemonSet's, when Karpenter acts":   {ofADaemonSet, disrupted, true},
		"a static one, when the Node goes":     {static, beingDeleted, true},
		"not a Deployment's, which is evicted": {evictable, disrupted, false},
		"not for the exclude label alone":      {ofADaemonSet, excluded, false},
	} {
		simulatePods(t, name, func(r *rig) {
			r.addPod(pod{name: "agent", service: "web", node: "w2"})
			r.editStoredPod("agent", c.pod)
			r.quiet()
			r.depart("w2", c.node)
			if !c.leaves {
				r.quiet()
				r.want(r.hasPods("web", "old", "agent"), r.says("w2", v1.ConditionTrue, ""))
				return
			}
			r.within(2*time.Second, r.hasPods("web", "old"),
				r.says("w2", v1.ConditionFalse, "draining from default/web"))
			r.staysFor(290*time.Second, r.says("w2", v1.ConditionFalse, ""))
			r.within(25*time.Second, r.says("w2", v1.ConditionTrue, ""))
		})
	}
	simulatePods(t, "the last one stays, and the node says so", func(r *rig) {
		r.depart("w1", drainedBy("requested"))
		r.quiet()
		r.want(r.hasPods("web", "old"), r.says("w1", v1.ConditionFalse, "kept by default/web"))
	})
}

func TestANodeThatIsBeingDeletedStaysForItsPods(t *testing.T) {
	simulateBothKinds(t, "while it has the only ones", func(r *rig, kind serviceEdit) {
		r.placeEndpoint("web", "w1")
		r.provide("web", kind, local(32000))
		r.provide("cluster", kind)
		r.depart("w1", func(n *v1.Node) { beingDeleted(n); excluded(n) })
		r.sleep(10 * time.Minute)
		r.want(r.isTarget("web", "w1"), r.isOut("cluster", "w1"),
			r.says("w1", v1.ConditionFalse, "kept by default/web"))
		r.placeEndpoint("web", "w2")
		r.within(2*time.Second, r.isOut("web", "w1"))
	})
}
