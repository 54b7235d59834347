package drain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
)

const (
	nameLabel = "app.kubernetes.io/name"
	podLabel  = "aws-elb-hold"
	// PodSelector matches the hold pods.
	PodSelector = nameLabel + "=" + podLabel
)

// errPodsUnlisted is not logged, as the informer says why.
var errPodsUnlisted = errors.New("the hold pods have not been listed yet")

// holdPods is the pods that do nothing but take long to end. A node has at most one.
type holdPods struct {
	client kubernetes.Interface
	config cloudconfig.Draining
	lister corelisters.PodNamespaceLister
	synced cache.InformerSynced
}

func watchHoldPods(
	ctx context.Context, client kubernetes.Interface, config cloudconfig.Draining, changed func(node string),
) (*holdPods, error) {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(config.Namespace),
		informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = PodSelector }))
	pods := factory.Core().V1().Pods()
	_, err := pods.Informer().AddEventHandler(kube.OnChange(func(before, after *v1.Pod) {
		changed(cmp.Or(after, before).Spec.NodeName)
	}))
	factory.Start(ctx.Done())
	return &holdPods{client, config, pods.Lister().Pods(config.Namespace), pods.Informer().HasSynced}, err
}

func podName(node string) string {
	name := "hold-" + node
	if len(name) > validation.DNS1123SubdomainMaxLength {
		return fmt.Sprintf("hold-%x", sha256.Sum256([]byte(node)))
	}
	return name
}

// on returns a node's hold pod, or nil.
func (h *holdPods) on(node string) (*v1.Pod, error) {
	if !h.synced() {
		return nil, errPodsUnlisted
	}
	pod, err := h.lister.Get(podName(node))
	return pod, ignoreNotFound(err)
}

func (h *holdPods) graceSeconds() int64 { return int64(h.config.MaxHold.Seconds()) }

// isOutdated goes by an annotation, since an admission controller may rewrite the image.
func (h *holdPods) isOutdated(pod *v1.Pod) bool {
	return pod.Annotations[settingsAnnotation] != h.settings()
}

const settingsAnnotation = "cloud-provider-aws-elb/hold"

func (h *holdPods) settings() string { return fmt.Sprint(h.config.Image, " for ", h.config.MaxHold) }

const doNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"

// holdsUntil returns when the pod stops holding its node, or the zero time if nobody waits for it.
func (h *holdPods) holdsUntil(pod *v1.Pod) time.Time {
	switch {
	case pod == nil:
	case metav1.HasAnnotation(pod.ObjectMeta, doNotDisruptAnnotation):
		return pod.CreationTimestamp.Add(h.config.MaxHold)
	case pod.DeletionTimestamp != nil:
		return pod.DeletionTimestamp.Time
	}
	return time.Time{}
}

// release removes the object at once, which is what the tools wait for.
func (h *holdPods) release(ctx context.Context, pod *v1.Pod) error {
	return ignoreNotFound(h.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
	}))
}

func (h *holdPods) create(ctx context.Context, node *v1.Node) error {
	namespace, err := h.client.CoreV1().Namespaces().Get(ctx, h.config.Namespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod := h.podFor(node.Name, namespace)
	if isKarpenters(node) {
		// Karpenter would evict it before it runs, and then no preStop hook would keep it. It waits for this one.
		pod.Annotations[doNotDisruptAnnotation], pod.Spec.ActiveDeadlineSeconds = "true", new(h.graceSeconds())
	}
	_, err = h.client.CoreV1().Pods(namespace.Name).Create(ctx, pod, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (h *holdPods) podFor(node string, namespace *v1.Namespace) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: podName(node), Labels: map[string]string{nameLabel: podLabel},
			Annotations: map[string]string{
				settingsAnnotation: h.settings(),
				// With these, the autoscaler takes the node for empty, and need not move the pod.
				"cluster-autoscaler.kubernetes.io/daemonset-pod": "true",
				"cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
			},
			// kubectl drain refuses a pod with no controller, and Karpenter does not wait for a Node's.
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID, Controller: new(true),
			}},
		},
		Spec: v1.PodSpec{
			NodeName: node, TerminationGracePeriodSeconds: new(h.graceSeconds()),
			// With the token, the container sees the pod removed, and ends then.
			AutomountServiceAccountToken: new(true), EnableServiceLinks: new(false),
			// Only a drain should end it. Karpenter does not wait for a pod that tolerates its NoSchedule taint.
			Tolerations: []v1.Toleration{{Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute}},
			SecurityContext: &v1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65532)),
				SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []v1.Container{{
				// A pause image ignores the argument.
				Name: "hold", Image: h.config.Image, ImagePullPolicy: v1.PullIfNotPresent, Args: []string{"hold"},
				Env: []v1.EnvVar{fromField("POD_NAMESPACE", "metadata.namespace"),
					fromField("POD_NAME", "metadata.name")},
				Lifecycle: &v1.Lifecycle{
					PreStop: &v1.LifecycleHandler{Sleep: &v1.SleepAction{Seconds: h.graceSeconds()}},
				},
				SecurityContext: &v1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
				},
			}},
		},
	}
}

func fromField(name, path string) v1.EnvVar {
	return v1.EnvVar{Name: name, ValueFrom: &v1.EnvVarSource{FieldRef: &v1.ObjectFieldSelector{FieldPath: path}}}
}
