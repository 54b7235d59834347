package inspect

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// PodVerdict is one endpoint behind one port. A bare address, and a target that is no endpoint, have no name.
type PodVerdict struct {
	Name    string `json:"name"`
	Node    string `json:"node"`
	Address string `json:"address"`
	// Port is the Service's, and TargetPort the pod's.
	Port       int32  `json:"port"`
	TargetPort int32  `json:"targetPort"`
	Target     bool   `json:"target"`
	Reason     string `json:"reason"`
	Detail     string `json:"detail"`
	Registered bool   `json:"registered"`
	// Health is as a node's.
	Health string `json:"health"`
}

func podVerdicts(pods *targets.PodVerdicts) []PodVerdict {
	verdicts := []PodVerdict{}
	for _, group := range pods.Groups {
		for _, v := range group.Verdicts {
			verdict := PodVerdict{
				Name: v.Pod, Node: v.Node, Address: v.Address.String(), Port: group.ServicePort, TargetPort: v.Port,
				Target: v.IsTarget, Reason: string(v.Reason), Detail: v.Detail(),
				Registered: v.Health != 0, Health: v.Health.String(),
			}
			if group.Members.Draining.Has(targets.TargetOf(v)) {
				verdict.Health = "draining"
			}
			verdicts = append(verdicts, verdict)
		}
	}
	slices.SortStableFunc(verdicts, func(a, b PodVerdict) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Port, b.Port))
	})
	return verdicts
}

// FindGatedPod returns a pod that has this controller's readiness gate, as namespace/name, or "".
func FindGatedPod(ctx context.Context, client kubernetes.Interface) string {
	pods, _ := listAll[v1.Pod](ctx, client.CoreV1().Pods(metav1.NamespaceAll).List) // Without them, none is known.
	for _, pod := range pods {
		if slices.Contains(pod.Spec.ReadinessGates, v1.PodReadinessGate{ConditionType: kube.ReadinessGate}) {
			return pod.Namespace + "/" + pod.Name
		}
	}
	return ""
}
