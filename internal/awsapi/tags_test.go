package awsapi

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestWhoseAResourceIs(t *testing.T) {
	cluster := Cluster{ID: "prod"}
	for _, tc := range []struct {
		tags                    Tags
		includes, owns, foreign bool
	}{
		{nil, false, false, false},
		{cluster.OwnerTags(), true, true, false},
		{Tags{"KubernetesCluster": "prod"}, true, true, false},
		{Tags{"kubernetes.io/cluster/prod": "shared", "kubernetes.io/cluster/dev": "owned"}, true, false, false},
		{Tags{"kubernetes.io/cluster/prod2": "owned"}, false, false, true},
		{Tags{"KubernetesCluster": "dev"}, false, false, true},
	} {
		if cluster.Includes(tc.tags) != tc.includes || cluster.Owns(tc.tags) != tc.owns ||
			cluster.IsForeign(tc.tags) != tc.foreign {
			t.Errorf("want %+v", tc)
		}
	}
}

func TestFilterValuesAreLiteral(t *testing.T) {
	if diff := cmp.Diff([]string{`a\*`, `\?\\`}, Filter("tag:Name", `a*`, `?\`).Values); diff != "" {
		t.Error(diff)
	}
}
