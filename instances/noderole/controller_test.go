package noderole

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	kubefake "k8s.io/client-go/kubernetes/fake"
	kubetesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

type rig struct {
	*testing.T
	*fake.ClusterFixture
	kube      *kubefake.Clientset
	inventory *inventory.Inventory
	log       ktesting.Buffer
}

// inRig runs the controller and the test on a simulated clock.
func inRig(t *testing.T, configFile string, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
		r := &rig{
			T:              t,
			ClusterFixture: fake.NewCluster(clock.RealClock{}),
			kube:           kubefake.NewClientset(),
			log:            logger.GetSink().(ktesting.Underlier).GetBuffer(),
		}
		r.inventory = inventory.New(r.Clients().Read.EC2, r.Cluster, clock.RealClock{})
		config, _, err := cloudconfig.Read(strings.NewReader(configFile))
		r.settle(err)
		nodes := coreinformers.NewNodeInformer(r.kube, 0, cache.Indexers{})
		go nodes.RunWithContext(t.Context())
		r.settle(Start(klog.NewContext(t.Context(), logger), Options{
			Config: config, Inventory: r.inventory, Client: r.kube, Nodes: nodes,
		}))
		test(r)
	})
}

func (r *rig) settle(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	time.Sleep(5 * time.Second)
}

func (r *rig) launch(tags awsapi.Tags) fake.Instance {
	return r.AddInstance(r.Zones[0], func(in *fake.Instance) { maps.Copy(in.Tags, tags) })
}

func (r *rig) join(meta metav1.ObjectMeta, instance fake.Instance) {
	_, err := r.kube.CoreV1().Nodes().Create(r.Context(),
		&v1.Node{ObjectMeta: meta, Spec: v1.NodeSpec{ProviderID: instance.ProviderID()}}, metav1.CreateOptions{})
	r.settle(err)
}

// want returns the Node, having checked its roles and the record of them.
func (r *rig) want(name, roles, record string) *v1.Node {
	r.Helper()
	node, err := r.kube.CoreV1().Nodes().Get(r.Context(), name, metav1.GetOptions{})
	r.settle(err)
	got := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(node.Labels)), ","), labelPrefix, "")
	if got != roles || node.Annotations[recordAnnotation] != record {
		r.Errorf("%s has the roles %q and the record %q, want %q and %q",
			name, got, node.Annotations[recordAnnotation], roles, record)
	}
	return node
}

func TestTagsGiveRoles(t *testing.T) {
	const capi = "sigs.k8s.io/cluster-api-provider-aws/role"
	for _, c := range []struct{ config, key, value, want string }{
		{"", "k8s.io/role/control-plane", "1", "control-plane"},
		{"", "k8s.io/role/master", "1", "control-plane"},
		{"", capi, "control-plane", "control-plane"},
		{"", capi, "node", ""},
		{"", "k8s.io/role/ingress", "", "ingress"},
		{"[NodeFilter]\nControlPlaneInstanceTag = tier=brain", "tier", "brain", "control-plane"},
		{"[NodeRole]\nMasterLabel = true", capi, "control-plane", "control-plane,master"},
		{"[NodeRole]\nMasterLabel = true", "k8s.io/role/node", "1", "node"},
	} {
		inRig(t, c.config, func(r *rig) {
			instance := r.launch(awsapi.Tags{c.key: c.value})
			for name, want := range map[string]string{
				instance.ID: c.want, instance.PrivateDNSName: c.want, "impostor": "",
			} {
				r.join(metav1.ObjectMeta{Name: name}, instance)
				r.want(name, want, want)
			}
		})
	}
}

func TestOnlyItsOwnLabelsAreRemoved(t *testing.T) {
	inRig(t, "", func(r *rig) {
		instance := r.launch(awsapi.Tags{"k8s.io/role/ours": "1", "k8s.io/role/theirs": "1"})
		r.join(metav1.ObjectMeta{Name: instance.ID, Labels: map[string]string{labelPrefix + "theirs": "true"}},
			instance)
		node := r.want(instance.ID, "ours,theirs", "ours")

		delete(node.Labels, labelPrefix+"ours")
		_, err := r.kube.CoreV1().Nodes().Update(r.Context(), node, metav1.UpdateOptions{})
		r.settle(err)
		r.want(instance.ID, "ours,theirs", "ours")

		r.EditInstance(instance.ID, func(in *fake.Instance) { in.Tags = r.Cluster.OwnerTags() })
		r.settle(r.inventory.Refresh(r.Context(), []string{instance.ID}))
		r.want(instance.ID, "theirs", "")
	})
}

func TestUnknownInstanceRemovesNothing(t *testing.T) {
	inRig(t, "", func(r *rig) {
		instance := r.launch(nil)
		r.RemoveInstance(instance.ID)
		r.join(metav1.ObjectMeta{
			Name:        instance.ID,
			Labels:      map[string]string{labelPrefix + "old": ""},
			Annotations: map[string]string{recordAnnotation: "old"},
		}, instance)
		r.want(instance.ID, "old", "old")
	})
}

func TestUnusableTagIsSkippedAndSaidOnce(t *testing.T) {
	for _, tag := range []string{
		"k8s.io/role/", "k8s.io/role/a b", "k8s.io/role/a/b", "k8s.io/role/a,b", tagPrefix + strings.Repeat("x", 64),
	} {
		inRig(t, "", func(r *rig) {
			for range 2 {
				instance := r.launch(awsapi.Tags{tag: "1", "k8s.io/role/web": "1"})
				r.join(metav1.ObjectMeta{Name: instance.ID}, instance)
				r.want(instance.ID, "web", "web")
			}
			if said := strings.Count(r.log.String(), tag); said != 1 {
				r.Errorf("%q was logged %d times:\n%s", tag, said, r.log)
			}
		})
	}
}

func TestFailedPatchIsRetried(t *testing.T) {
	inRig(t, "", func(r *rig) {
		failures := 3
		r.kube.Lock() // The informer already uses the client, and PrependReactor takes no lock.
		r.kube.PrependReactor("patch", "nodes", func(kubetesting.Action) (bool, runtime.Object, error) {
			failures--
			return failures >= 0, nil, fake.APIError("Unavailable")
		})
		r.kube.Unlock()
		instance := r.launch(awsapi.Tags{"k8s.io/role/web": "1"})
		r.join(metav1.ObjectMeta{Name: instance.ID}, instance)
		r.want(instance.ID, "web", "web")
	})
}
