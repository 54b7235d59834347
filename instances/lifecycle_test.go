package instances

import (
	"testing"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestEachInstanceState(t *testing.T) {
	for _, state := range ec2types.InstanceStateName("").Values() {
		r := newRig(t)
		instance := r.AddInstance(r.Zones[0], func(in *fake.Instance) { in.State = state })
		for name, providerID := range map[string]string{
			"w1": instance.ProviderID(), instance.ID + ".ec2.internal": "",
		} {
			node := r.node(name, providerID)
			if exists, err := r.instances.InstanceExists(t.Context(), node); err != nil ||
				exists != (state != "terminated") {
				t.Errorf("%s, %s: exists = %v, %v", name, state, exists, err)
			}
			if shutdown, err := r.instances.InstanceShutdown(t.Context(), node); err != nil ||
				shutdown != (state == "stopped") {
				t.Errorf("%s, %s: shutdown = %v, %v", name, state, shutdown, err)
			}
		}
	}
}

func TestGoneOnlyAfterFiveMinutesOfAnswersWithoutIt(t *testing.T) {
	r := newRig(t)
	node := r.node("w1", r.AddInstance(r.Zones[0]).ProviderID())
	for i, phase := range []struct {
		answer       fake.Interceptor
		length, want time.Duration
	}{
		{fake.AnswerEmpty, 4 * time.Minute, never},
		{nil, 5 * time.Second, never}, // One sighting starts the count again.
		{fake.AnswerEmpty, 2*time.Minute + 5*time.Second, never},
		{fake.LoseAnswer, time.Hour, never}, // Failures do not count.
		{fake.AnswerEmpty, time.Hour, 3 * time.Minute},
	} {
		r.Intercept(phase.answer)
		if got := r.deletedAfter(node, phase.length); got != phase.want {
			t.Fatalf("phase %d: deleted after %v, want %v", i, got, phase.want)
		}
	}
}

func TestAnInstanceNeverSeenGetsFiveMinutes(t *testing.T) {
	r := newRig(t)
	if got := r.deletedAfter(r.node("w1", "aws:///us-east-1a/i-0abc"), time.Hour); got != 5*time.Minute {
		t.Errorf("deleted after %v", got)
	}
}

func TestAFailedNameMatchNeverDeletes(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"ip-10-0-1-5", "ip-10-0-1-5.ec2.internal", "i-0abc", "i-rack4.example.com"} {
		if got := r.deletedAfter(r.node(name, ""), 10*time.Minute); got != never {
			t.Errorf("%s was deleted after %v", name, got)
		}
	}
}

func TestNodesOutsideEC2AreLeftAlone(t *testing.T) {
	r := newRig(t)
	for _, providerID := range []string{
		"", "metal://rack4", "gce://project/zone/i-0abc", "aws:///us-east-1a/x/fargate-rack4", "aws:///us-east-1a/i-*",
	} {
		node := r.node("rack4", providerID)
		if got := r.deletedAfter(node, 10*time.Minute); got != never {
			t.Errorf("%q was deleted after %v", providerID, got)
		}
		if shutdown, err := r.instances.InstanceShutdown(t.Context(), node); shutdown || err != nil {
			t.Errorf("%q: shutdown = %v, %v", providerID, shutdown, err)
		}
		if got := r.metadata(node); len(got.NodeAddresses) > 0 || got.ProviderID != providerID {
			t.Errorf("%q: metadata = %+v", providerID, got)
		}
		if _, err := r.instances.InstanceMetadata(t.Context(), r.node("rack4", providerID, uninitialized)); err == nil {
			t.Errorf("%q would be initialised", providerID)
		}
	}
	r.wantCalls(0)
}

func TestALifecyclePassCostsOneCall(t *testing.T) {
	r := newRig(t)
	nodes := r.fleet(100, fake.Instance.ProviderID)
	for range 3 {
		for _, node := range nodes {
			exists, existsErr := r.instances.InstanceExists(t.Context(), node)
			shutdown, shutdownErr := r.instances.InstanceShutdown(t.Context(), node)
			if !exists || shutdown || existsErr != nil || shutdownErr != nil {
				t.Fatal(exists, shutdown, existsErr, shutdownErr)
			}
		}
		r.wantCalls(1)
		r.clock.Step(5 * time.Second)
	}
}

func TestAnInstanceThatEC2HidesByDefaultIsNotGone(t *testing.T) {
	r := newRig(t)
	node := r.node("w1", r.AddInstance(r.Zones[0], func(in *fake.Instance) { in.Managed = true }).ProviderID())
	if got := r.deletedAfter(node, time.Hour); got != never {
		t.Errorf("deleted after %v", got)
	}
}

func TestANodeStaysForAsLongAsItsKubeletReports(t *testing.T) {
	r := newRig(t)
	node := r.node("w1", "aws:///us-east-1a/i-0123456789abcdef0")
	node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionFalse}}
	if got := r.deletedAfter(node, time.Hour); got != never {
		t.Errorf("deleted after %v", got)
	}
	node.Status.Conditions[0].Status = v1.ConditionUnknown
	if got := r.deletedAfter(node, time.Minute); got == never {
		t.Error("not deleted once the kubelet is silent")
	}
}
