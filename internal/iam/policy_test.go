package iam

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

func TestEveryScopeAllowsEveryActionOneWay(t *testing.T) {
	for bits := range 16 {
		pick := func(bit int, value string) string { return strings.Repeat(value, bits>>bit&1) }
		scope := Scope{
			ClusterID: pick(0, strings.Repeat("c", 106)), VPCID: pick(1, "vpc-1"), RouteTableID: pick(2,
				"rtb-1"), Untagged: bits>>3 == 1,
		}
		policy := NewPolicy(Features(), scope)
		for _, action := range Actions() {
			var sids []string
			for _, statement := range policy.Statement {
				if slices.Contains(statement.Action, action.Name) {
					sids = append(sids, strings.TrimSuffix(statement.Sid, "ByLegacyTag"))
				}
			}
			if len(slices.Compact(sids)) != 1 {
				t.Errorf("%+v: %s is in %v", scope, action.Name, sids)
			}
		}
		const managedPolicyLimit = 6144
		if text, err := json.Marshal(policy); err != nil || len(text) > managedPolicyLimit {
			t.Errorf("%+v: %d characters, %v", scope, len(text), err)
		} else if scope.Untagged && strings.Contains(string(text), resourceTag) {
			t.Errorf("%+v has a tag condition", scope)
		}
	}
}

func TestTagConditionsAgreeWithOwnership(t *testing.T) {
	cluster := awsapi.Cluster{ID: "prod"}
	policy := NewPolicy(Features(), Scope{ClusterID: cluster.ID})
	for _, tags := range []awsapi.Tags{
		nil, cluster.OwnerTags(), {cluster.TagKey(): "shared"}, {cluster.TagKey(): ""},
		{"KubernetesCluster": "prod"}, {"KubernetesCluster": "dev"}, {"kubernetes.io/cluster/dev": "owned"},
	} {
		for action, want := range map[string]bool{
			"ec2:DeleteSecurityGroup":        cluster.Owns(tags),
			"ec2:DeleteRoute":                cluster.Includes(tags),
			elbPrefix + "DeleteLoadBalancer": cluster.Includes(tags),
			elbPrefix + "DeregisterTargets":  cluster.Includes(tags),
			"ec2:RevokeSecurityGroupIngress": true,
			"ec2:DeleteTags":                 true,
			elbPrefix + "DeleteListener":     true,
		} {
			got := slices.ContainsFunc(policy.Statement, func(s Statement) bool {
				return slices.Contains(s.Action, action) && holds(s.Condition, tags)
			})
			if got != want {
				t.Errorf("%s on %v: allowed is %t", action, tags, got)
			}
		}
	}
}

func holds(condition Condition, tags awsapi.Tags) bool {
	for key, want := range condition.StringEquals {
		if tags[strings.TrimPrefix(key, resourceTag)] != want {
			return false
		}
	}
	for key, absent := range condition.Null {
		if _, has := tags[strings.TrimPrefix(key, resourceTag)]; has == (absent == "true") {
			return false
		}
	}
	return true
}

func TestSetupChoosesFeatures(t *testing.T) {
	for want, setup := range map[string]Setup{
		"nodes topology":         {},
		"nodes routes topology":  {Routes: true},
		"nodes tagging topology": {Tagging: true, Without: []string{"nlb"}},
		"nodes fargate":          {With: []string{"fargate"}, Without: []string{"topology"}},
	} {
		features, err := setup.Features()
		var names []string
		for _, f := range features {
			names = append(names, f.Name)
		}
		if diff := cmp.Diff(strings.Fields(want), names); diff != "" || err != nil {
			t.Errorf("%+v: %v %s", setup, err, diff)
		}
	}
}

func TestDocsListEveryFeature(t *testing.T) {
	page, err := os.ReadFile("../../docs/iam.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range Features() {
		if !strings.Contains(string(page), "`"+f.Name+"`") {
			t.Errorf("docs/iam.md lacks %s", f.Name)
		}
	}
}
