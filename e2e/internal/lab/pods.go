package lab

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
)

// PodPort is the one on which the lab's pods listen, under the name "web".
const PodPort = 8080

// ToPods sends each of a Service's ports to the pods of the Deployment with its name.
func ToPods(service *v1.Service) {
	service.Spec.Selector = map[string]string{"app": service.Name}
	for i := range service.Spec.Ports {
		service.Spec.Ports[i].TargetPort = intstr.FromInt32(PodPort)
	}
}

// WithClass gives a Service the AWS Load Balancer Controller's class.
func WithClass(service *v1.Service) { service.Spec.LoadBalancerClass = new("service.k8s.aws/nlb") }

// AllowClasses applies the shipped RBAC for classes, and returns the config that serves that class.
func (l *Lab) AllowClasses() string {
	l.t.Helper()
	l.Apply(filepath.Join(l.shared.Root, "deploy", "static-pod", "rbac-classes.yaml"))

	return "[LoadBalancer]\nClasses = service.k8s.aws/nlb\n"
}

// GatePods applies the shipped admission policy, and then calls AskForGates.
func (l *Lab) GatePods() {
	l.t.Helper()
	policy := try(os.ReadFile(filepath.Join(l.shared.Root, "deploy", "static-pod", "readiness-gate.yaml"))).or(l.t)
	l.Apply(l.WriteFile([]byte(strings.ReplaceAll(string(policy), ".k8s.io/v1\n", ".k8s.io/v1beta1\n"))))
	l.AskForGates()
}

// AskForGates labels the lab's namespace, and waits until its new pods get the gate.
func (l *Lab) AskForGates() {
	l.t.Helper()
	label := []byte(`{"metadata":{"labels":{"cloud-provider-aws-elb/readiness-gate":"enabled"}}}`)
	try(l.Kube.CoreV1().Namespaces().Patch(l.ctx, Namespace, types.MergePatchType, label,
		metav1.PatchOptions{})).or(l.t)
	l.WaitUntil("the admission policy", func() error {
		probe := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: podSpec()}
		made, err := l.Kube.CoreV1().Pods(Namespace).Create(l.ctx, probe, metav1.CreateOptions{DryRun: []string{"All"}})
		if err == nil && len(made.Spec.ReadinessGates) != 1 {
			err = fmt.Errorf("a new pod has the gates %v", made.Spec.ReadinessGates)
		}
		return err
	})
}

func podSpec() v1.PodSpec {
	return v1.PodSpec{Containers: []v1.Container{{
		Name: "web", Image: "localhost/web", Ports: []v1.ContainerPort{{Name: "web", ContainerPort: PodPort}},
	}}}
}

// Deploy creates a Deployment, which RunPods runs.
func (l *Lab) Deploy(name string, replicas int32, edits ...func(*appsv1.Deployment)) {
	l.t.Helper()
	selector := map[string]string{"app": name}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: selector},
		Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector}, Spec: podSpec()},
	}}
	for _, edit := range edits {
		edit(deployment)
	}
	try(l.Kube.AppsV1().Deployments(Namespace).Create(l.ctx, deployment, metav1.CreateOptions{})).or(l.t)
}

// PatchDeployment applies a merge patch to a Deployment's spec.
func (l *Lab) PatchDeployment(name, spec string) {
	l.t.Helper()
	try(l.Kube.AppsV1().Deployments(Namespace).
		Patch(l.ctx, name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})).or(l.t)
}

// Roll starts a rolling update.
func (l *Lab) Roll(name string) {
	l.t.Helper()
	l.PatchDeployment(name, fmt.Sprintf(`{"template":{"metadata":{"annotations":{"at":"%d"}}}}`, time.Now().UnixNano()))
}

// WaitForRollout waits until a Deployment has just its wanted pods, all Ready.
func (l *Lab) WaitForRollout(name string) {
	l.t.Helper()
	l.WaitUntil("the rollout of "+name, func() error { return l.CheckRollout(name) })
}

// CheckRollout returns why that is not so.
func (l *Lab) CheckRollout(name string) error {
	l.t.Helper()
	found := try(l.Kube.AppsV1().Deployments(Namespace).Get(l.ctx, name, metav1.GetOptions{})).or(l.t)
	status, want := found.Status, *found.Spec.Replicas
	if status.ObservedGeneration != found.Generation ||
		status.UpdatedReplicas != want || status.Replicas != want || status.ReadyReplicas != want {
		return fmt.Errorf("it has %d pods, %d new and %d Ready",
			status.Replicas, status.UpdatedReplicas, status.ReadyReplicas)
	}
	return nil
}

// PodAddresses returns those of a Deployment's pods that are not being deleted, in order.
func (l *Lab) PodAddresses(name string) (addresses []string) {
	l.t.Helper()
	pods := try(l.Kube.CoreV1().Pods(Namespace).List(l.ctx, metav1.ListOptions{LabelSelector: "app=" + name})).or(l.t)
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			addresses = append(addresses, pod.Status.PodIP)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// kubelet plays the scheduler and every node's kubelet.
type kubelet struct {
	*Lab
	// spare are the addresses that no pod has had yet, each with its node.
	spare    []placement
	placed   map[types.UID]placement
	versions map[types.UID]string
}

type placement struct{ node, address string }

// RunPods adds workers with so many spare addresses each, and runs Deployments on them: with Kubernetes's own
// controllers, and a stand-in for the kubelets. It returns the workers, which are named w1, w2 and so on.
func (l *Lab) RunPods(workers, addresses int) (instances []Instance) {
	l.t.Helper()
	k := &kubelet{Lab: l, placed: map[types.UID]placement{}, versions: map[types.UID]string{}}
	k.spare = make([]placement, workers*addresses)
	for n := range workers {
		name := fmt.Sprint("w", n+1)
		instances = append(instances, l.AddWorker(name))
		for i, address := range l.AssignAddresses(instances[n], n, addresses) {
			k.spare[i*workers+n] = placement{name, address}
		}
	}
	l.Start(nil, l.shared.Program(l.t, "kube-controller-manager"),
		"--kubeconfig="+l.Kubeconfig("admin", "system:masters"),
		"--controllers=deployment,replicaset,endpointslice", "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=500")
	ctx, stop := context.WithCancel(l.ctx)
	l.t.Cleanup(stop)
	factory := informers.NewSharedInformerFactoryWithOptions(l.Kube, 0, informers.WithNamespace(Namespace))
	lister := factory.Core().V1().Pods().Lister()
	factory.Start(ctx.Done())
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		pods, _ := lister.List(labels.Everything()) // A lister fails only for a bad selector.
		for _, pod := range pods {
			// A write that fails is made again in the next round.
			if k.versions[pod.UID] != pod.ResourceVersion && k.sync(ctx, pod.DeepCopy()) == nil {
				k.versions[pod.UID] = pod.ResourceVersion
			}
		}
	}, 50*time.Millisecond)
	return instances
}

// AssignAddresses gives an instance's network interface the number-th block of its subnet's upper half.
func (l *Lab) AssignAddresses(instance Instance, number, count int) (addresses []string) {
	inZone := func(subnet Subnet) bool { return subnet.Zone == instance.Zone }
	first := netip.MustParsePrefix(l.PrivateSubnets[slices.IndexFunc(l.PrivateSubnets, inZone)].CIDR).Addr().As4()
	first[2] += byte(8 + number)
	for address := netip.AddrFrom4(first).Next(); len(addresses) < count; address = address.Next() {
		addresses = append(addresses, address.String())
	}
	described := try(l.EC2.DescribeInstances(l.ctx,
		&ec2.DescribeInstancesInput{InstanceIds: []string{instance.ID}})).or(l.t)
	try(l.EC2.AssignPrivateIpAddresses(l.ctx, &ec2.AssignPrivateIpAddressesInput{
		NetworkInterfaceId: described.Reservations[0].Instances[0].NetworkInterfaces[0].NetworkInterfaceId,
		PrivateIpAddresses: addresses,
	})).or(l.t)
	return addresses
}

func (k *kubelet) sync(ctx context.Context, pod *v1.Pod) error {
	pods := k.Kube.CoreV1().Pods(Namespace)
	if _, placed := k.placed[pod.UID]; !placed && len(k.spare) > 0 {
		k.placed[pod.UID], k.spare = k.spare[0], k.spare[1:]
	}
	place := k.placed[pod.UID]
	switch {
	case pod.DeletionTimestamp != nil:
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	case pod.Spec.NodeName == "":
		binding := &v1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: v1.ObjectReference{Name: place.node},
		}
		return pods.Bind(ctx, binding, metav1.CreateOptions{})
	}
	isTrue := func(kind v1.PodConditionType) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
			return c.Type == kind && c.Status == v1.ConditionTrue
		})
	}
	isShut := func(gate v1.PodReadinessGate) bool { return !isTrue(gate.ConditionType) }
	before := len(pod.Status.Conditions)
	for _, kind := range []v1.PodConditionType{v1.ContainersReady, v1.PodReady} {
		if !isTrue(kind) && (kind != v1.PodReady || !slices.ContainsFunc(pod.Spec.ReadinessGates, isShut)) {
			pod.Status.Conditions = append(pod.Status.Conditions,
				v1.PodCondition{Type: kind, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()})
		}
	}
	if len(pod.Status.Conditions) == before {
		return nil
	}
	pod.Status.Phase = v1.PodRunning
	pod.Status.PodIP, pod.Status.PodIPs = place.address, []v1.PodIP{{IP: place.address}}
	return try(pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})).err
}
