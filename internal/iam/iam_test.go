package iam

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestFeaturesAndInterfacesAgree(t *testing.T) {
	var called []string
	for _, action := range Actions() {
		if called = append(called, action.Name); len(action.Features()) == 0 {
			t.Errorf("%s belongs to no feature", action.Name)
		}
	}
	for _, f := range Features() {
		for _, name := range f.Actions {
			if !slices.Contains(called, name) {
				t.Errorf("%s lists %s, which no interface has", f.Name, name)
			}
			if f.Need == Always && !slices.Contains(fake.IncumbentPolicy(), name) {
				t.Errorf("%s needs %s, which an image swap does not bring", f.Name, name)
			}
		}
	}
}

func TestProbeFindsEachDenialAndChangesNothing(t *testing.T) {
	account := fake.NewCluster(clock.RealClock{})
	before := account.Snapshot()
	for _, denied := range Actions() {
		account.Deny(denied.Name)
		for _, got := range Probe(t.Context(), account.Clients(), account.Cluster) {
			want := Allowed
			switch {
			case got.Write && strings.HasPrefix(got.Name, elbPrefix):
				want = Untestable
			case got.Action == denied, denied.Name == "ec2:CreateTags" && got.Name == "ec2:CreateSecurityGroup":
				want = Denied
			}
			if got.Verdict != want {
				t.Fatalf("without %s: got %+v, want verdict %d", denied.Name, got, want)
			}
		}
	}
	if !reflect.DeepEqual(before, account.Snapshot()) ||
		slices.ContainsFunc(account.Writes(), func(c fake.Call) bool { return c.Applied }) {
		t.Error("probing changed the account")
	}
}

func TestProbeDoesNotBlameAPolicyThatGuardsOthersGroups(t *testing.T) {
	account := fake.NewCluster(clock.RealClock{})
	account.Deny("ec2:DeleteSecurityGroup")
	newcomer := account.Cluster
	newcomer.ID = "owns-nothing"
	for _, got := range Probe(t.Context(), account.Clients(), newcomer) {
		if got.Name == "ec2:DeleteSecurityGroup" && !errors.Is(got.Err, errNoOwnedGroup) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestProbeStopsWhereDryRunIsIgnored(t *testing.T) {
	account := fake.NewCluster(clock.RealClock{})
	account.Intercept(func(context.Context, fake.Call, func() error) error { return nil })
	for _, got := range Probe(t.Context(), account.Clients(), account.Cluster) {
		if got.Write && strings.HasPrefix(got.Name, ec2Prefix) && !errors.Is(got.Err, errNoDryRun) {
			t.Errorf("got %+v", got)
		}
	}
	if writes := fake.Operations(account.Writes()); !slices.Equal(writes, []string{"DeleteTags"}) {
		t.Errorf("tried %v", writes)
	}
}
