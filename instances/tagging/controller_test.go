package tagging

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/testutil"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

const prodNetDigest = "f270ab8f96828ac0058e288ca160cd67"

type rig struct {
	*testing.T
	*fake.ClusterFixture
	kube *kubefake.Clientset
	stop func()
}

// inRig runs the test on a simulated clock.
func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		test(&rig{
			T: t, ClusterFixture: fake.NewCluster(clock.RealClock{}), kube: kubefake.NewClientset(), stop: func() {},
		})
	})
}

func parse(t *testing.T, args ...string) (flags Flags) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddTo(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return flags
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// restart runs a new controller for half a second.
func (r *rig) restart(args ...string) {
	r.stop()
	r.ResetCalls()
	ctx, stop := context.WithCancel(r.Context())
	r.stop = stop
	nodes := coreinformers.NewNodeInformer(r.kube, 0, cache.Indexers{})
	r.must(Start(ctx, Options{Flags: parse(r.T, args...), EC2: r.Clients().Write.EC2, Client: r.kube, Nodes: nodes}))
	go nodes.RunWithContext(ctx)
	time.Sleep(time.Second / 2)
}

func (r *rig) join(name, providerID string, labels map[string]string) {
	_, err := r.kube.CoreV1().Nodes().Create(r.Context(), &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, CreationTimestamp: metav1.Now()},
		Spec:       v1.NodeSpec{ProviderID: providerID},
	}, metav1.CreateOptions{})
	r.must(err)
}

func (r *rig) worker(name string) string {
	id := r.AddInstance(r.Zones[0]).ID
	r.join(name, id, nil)
	return id
}

func (r *rig) wantTags(id string, want awsapi.Tags) {
	r.Helper()
	instance, _ := r.Instance(id)
	got := maps.Clone(instance.Tags)
	delete(got, r.Cluster.TagKey())
	if !maps.Equal(got, want) || !r.Cluster.Includes(instance.Tags) {
		r.Errorf("%s has the tags %v, want %v and the cluster's", id, instance.Tags, want)
	}
}

func (r *rig) wantWrites(want int) {
	r.Helper()
	if writes := fake.Operations(r.Writes()); len(writes) != want {
		r.Errorf("wrote %v, want %d writes", writes, want)
	}
}

func TestTagsFollowTheFlagAndTheNode(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.worker("w1")
		r.join("fargate", "aws:///us-east-1a/x/fargate-ip-10-0-1-5", nil)
		r.restart("--tags=team=net,env=prod")
		r.wantTags(id, awsapi.Tags{"env": "prod", "team": "net"})
		r.wantWrites(1)
		node, err := r.kube.CoreV1().Nodes().Get(r.Context(), "w1", metav1.GetOptions{})
		if err != nil || node.Labels["k8s.io/cloud-provider-aws"] != prodNetDigest {
			r.Errorf("the Node is %v, %v", node, err)
		}
		r.must(r.kube.CoreV1().Nodes().Delete(r.Context(), "w1", metav1.DeleteOptions{}))
		synctest.Wait()
		r.wantTags(id, nil)
	})
}

func TestKeysDroppedFromTheFlagAreRemoved(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.worker("w1")
		r.restart("--tags=env=prod,team=net," + r.Cluster.TagKey() + "=owned")
		r.Deny("ec2:DeleteTags")
		r.restart("--tags=env=dev")
		time.Sleep(time.Hour)
		r.wantTags(id, awsapi.Tags{"env": "dev", "team": "net"})
		r.wantWrites(2)
		r.Deny()
		r.restart("--tags=env=dev")
		r.wantTags(id, awsapi.Tags{"env": "dev"})
		r.restart("--tags=env=dev")
		r.wantWrites(0)
	})
}

func TestAnInheritedLabelCostsNoAWSWrite(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.AddInstance(r.Zones[0], func(in *fake.Instance) { in.Tags["env"], in.Tags["team"] = "prod", "net" }).ID
		r.join("w1", id, map[string]string{digestLabel: prodNetDigest})
		r.restart("--tags=env=prod,team=net")
		r.wantWrites(0)
		r.restart("--tags=env=prod")
		r.wantTags(id, awsapi.Tags{"env": "prod"})
	})
}

func TestATombstoneNamesItsInstance(t *testing.T) {
	tombstone := cache.DeletedFinalStateUnknown{Obj: &v1.Node{Spec: v1.NodeSpec{ProviderID: "aws:///a/i-0abc"}}}
	got := instanceIDs(tombstone)
	if !slices.Equal(got, []string{"i-0abc"}) || instanceIDs(cache.DeletedFinalStateUnknown{}) != nil {
		t.Errorf("got %v", got)
	}
}

func TestOneBadInstanceDoesNotFailItsBatch(t *testing.T) {
	inRig(t, func(r *rig) {
		var ids []string
		for i := range 60 {
			ids = append(ids, r.worker(fmt.Sprint("w", i)))
		}
		r.restart("--tags=a=1", "--tagging-controller-enable-batching")
		r.wantWrites(2)
		r.join("unseen", "i-0unseen", nil)
		r.restart("--tags=a=2", "--tagging-controller-enable-batching")
		for _, id := range ids {
			r.wantTags(id, awsapi.Tags{"a": "2"})
		}
		time.Sleep(4 * time.Minute)
		r.AddInstance(r.Zones[0], func(in *fake.Instance) { in.ID = "i-0unseen" })
		time.Sleep(5 * time.Minute)
		r.wantTags("i-0unseen", awsapi.Tags{"a": "2"})
	})
}

func TestRetriesEndAndAreCountedWithoutTheInstanceID(t *testing.T) {
	failures.Reset()
	inRig(t, func(r *rig) {
		r.worker("w1")
		r.Deny("ec2:CreateTags")
		r.restart("--tags=a=1")
		time.Sleep(time.Hour)
		r.wantWrites(10)
	})
	for errorType, want := range map[string]float64{"total_errors": 10, "errors_after_retries_exhausted": 1} {
		got, err := testutil.GetCounterMetricValue(failures.With(map[string]string{"error_type": errorType}))
		if got != want || err != nil {
			t.Errorf("%s = %v, %v", errorType, got, err)
		}
	}
}

func TestRateLimit(t *testing.T) {
	inRig(t, func(r *rig) {
		for i := range 10 {
			r.worker(fmt.Sprint("w", i))
		}
		r.restart("--tags=a=1", "--tagging-controller-rate-limit=1", "--tagging-controller-burst-limit=3",
			"--tagging-controller-concurrent-node-syncs=4")
		r.wantWrites(3)
		time.Sleep(2 * time.Second)
		r.wantWrites(5)
	})
}

func TestBadFlags(t *testing.T) {
	for bad, want := range map[string]string{
		"--tags=aws:a=1":                               "not start with",
		"--tags==1":                                    "1 to 128 characters",
		"--tags=b=" + strings.Repeat("x", 257):         "over 256",
		"--resources=volume":                           "--resources",
		"--tagging-controller-rate-limit=-1":           "rate-limit",
		"--tagging-controller-burst-limit=-1":          "burst-limit",
		"--tagging-controller-concurrent-node-syncs=0": "node-syncs",
	} {
		flags := parse(t, "--tags=a=1", "--resources=instance", bad)
		if err := flags.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", bad, err, want)
		}
	}
}
