package instances

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestMetadata(t *testing.T) {
	ipv4 := []v1.NodeAddress{
		{Type: v1.NodeInternalIP, Address: "10.0.1.5"},
		{Type: v1.NodeInternalIP, Address: "10.0.1.6"},
		{Type: v1.NodeInternalIP, Address: "10.0.1.7"},
		{Type: v1.NodeExternalIP, Address: "192.0.2.1"},
		{Type: v1.NodeInternalDNS, Address: "ip-10-0-1-5.ec2.internal"},
		{Type: v1.NodeHostName, Address: "ip-10-0-1-5.ec2.internal"},
		{Type: v1.NodeExternalDNS, Address: "public.example.com"},
	}
	ipv6 := []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: "2001:db8::5"}}
	for _, tc := range []struct {
		families []v1.IPFamily
		want     []v1.NodeAddress
	}{
		{[]v1.IPFamily{"IPv4"}, ipv4},
		{[]v1.IPFamily{"IPv6"}, ipv6},
		{[]v1.IPFamily{"IPv4", "IPv6"}, append(ipv4, ipv6...)},
		{[]v1.IPFamily{"IPv6", "IPv4"}, append(ipv6, ipv4...)},
	} {
		r := newRig(t)
		r.instances.families = tc.families
		instance := r.AddInstance("us-east-1b", func(in *fake.Instance) {
			in.PrivateIP = "10.0.1.5"
			in.IPv6 = "2001:db8::5"
			in.PublicIP = "192.0.2.1"
			in.PublicDNSName = "public.example.com"
			in.ExtraInterfaces = []fake.Interface{{PrivateIPs: []string{"10.0.1.6", "10.0.1.7"}}}
		})
		want := &cloudprovider.InstanceMetadata{
			ProviderID:       "aws:////" + instance.ID,
			InstanceType:     "m5.large",
			Zone:             "us-east-1b",
			Region:           "us-east-1",
			NodeAddresses:    tc.want,
			AdditionalLabels: map[string]string{"topology.k8s.aws/zone-id": r.Snapshot().Zones["us-east-1b"].ID},
		}
		if diff := cmp.Diff(want, r.metadata(r.node("w1", want.ProviderID, uninitialized))); diff != "" {
			t.Errorf("%v: %s", tc.families, diff)
		}
	}
}

func holding(address string) func(*fake.Instance) {
	return func(in *fake.Instance) { in.PrivateIP = address }
}

func TestLookupByName(t *testing.T) {
	r := newRig(t)
	r.AddInstance(r.Zones[0], holding("10.0.1.5"), func(in *fake.Instance) { in.Tags = nil })
	r.AddInstance(r.Zones[0], holding("10.0.1.5"), func(in *fake.Instance) { in.State = "terminated" })
	instance := r.AddInstance(r.Zones[1], holding("10.0.1.5"))
	for _, name := range []string{
		"ip-10-0-1-5", "ip-10-0-1-5.ec2.internal", "ip-10-0-1-5.corp.example", instance.ID,
		instance.ID + ".ec2.internal",
	} {
		if got := r.metadata(r.node(name, "", uninitialized)).ProviderID; got != instance.ProviderID() {
			t.Errorf("%s is matched to %s, want %s", name, got, instance.ProviderID())
		}
	}

	twin := r.AddInstance(r.Zones[2], holding("10.0.1.5"))
	r.clock.Step(time.Minute)
	_, err := r.instances.InstanceMetadata(t.Context(), r.node("ip-10-0-1-5", "", uninitialized))
	if err == nil || !strings.Contains(err.Error(), twin.ID) || !strings.Contains(err.Error(), instance.ID) {
		t.Errorf("an ambiguous address gives %v", err)
	}
}

func TestANodeThatBeatsItsInstanceIsInitialisedASecondLater(t *testing.T) {
	for name, providerID := range map[string]string{"w1": "i-0abc", "ip-10-0-1-5": ""} {
		r := newRig(t)
		node := r.node(name, providerID, uninitialized)
		for range 10 {
			_, err := r.instances.InstanceMetadata(t.Context(), node)
			if !errors.Is(err, cloudprovider.InstanceNotFound) {
				t.Fatalf("%s: %v", name, err)
			}
		}
		r.wantCalls(2) // The second asks for managed instances too.
		r.AddInstance(r.Zones[0], holding("10.0.1.5"), func(in *fake.Instance) { in.ID = "i-0abc" })
		r.clock.Step(time.Second)
		r.metadata(node)
	}
}

func TestAZoneFailureHoldsUpOnlyNodesThatNeedTheLabel(t *testing.T) {
	r := newRig(t)
	providerID := r.AddInstance(r.Zones[0]).ProviderID()
	r.Deny("ec2:DescribeAvailabilityZones")
	unlabelled := r.node("w1", providerID, uninitialized)
	for range 10 {
		if _, err := r.instances.InstanceMetadata(t.Context(), unlabelled); !awsapi.IsDenied(err) {
			t.Fatalf("got %v, want a denial", err)
		}
	}
	labelled := r.node("w2", providerID, uninitialized)
	labelled.Labels = map[string]string{zoneIDLabel: "use1-az1"}
	r.metadata(labelled)
	r.metadata(r.node("w3", providerID))
	r.wantCalls(3)

	r.Deny()
	r.clock.Step(time.Second)
	r.metadata(unlabelled)
}

func TestSerialCallersShareAFewCalls(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes      int
		providerID func(fake.Instance) string
		taints     []v1.Taint
		calls      int
	}{
		"initialising by provider ID": {200, fake.Instance.ProviderID, []v1.Taint{uninitialized}, 3},
		"initialising by name":        {200, func(fake.Instance) string { return "" }, []v1.Taint{uninitialized}, 3},
		"refreshing addresses":        {1000, fake.Instance.ProviderID, nil, 5},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for _, node := range r.fleet(tc.nodes, tc.providerID, tc.taints...) {
				if got := r.metadata(node).NodeAddresses; got[len(got)-1].Address != node.Name {
					t.Fatalf("%s has the addresses %v", node.Name, got)
				}
				r.clock.Step(20 * time.Millisecond)
			}
			r.wantCalls(tc.calls)
		})
	}
}
