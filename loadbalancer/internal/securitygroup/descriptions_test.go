package securitygroup

import (
	"regexp"
	"slices"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// What EC2 takes in a rule's description.
var validDescription = regexp.MustCompile(`^[a-zA-Z0-9 ._:/()#,@\[\]+=&;{}!$*-]{1,255}$`)

// FuzzDescriptions checks that a rule is taken for ours only in our exact words, and that EC2 takes those words.
func FuzzDescriptions(f *testing.F) {
	const owner = "a3f2c8a1e5b7d4c90a1e26d4f8b0c9e1"
	for _, description := range []string{
		"", clientPrefix, clientPrefix + owner, healthPrefix + owner + "0", " " + healthPrefix + owner, mtuDescription,
		sharedDescription("prod"), sharedDescription("prod2"),
	} {
		f.Add(description, "prod")
	}
	f.Add("", "производство")
	f.Fuzz(func(t *testing.T, description, clusterID string) {
		shared := sharedDescription(clusterID)
		if len(clusterID) <= awsapi.MaxTagKeyLength && !validDescription.MatchString(shared) {
			t.Fatalf("EC2 would refuse %q", shared)
		}
		nodeRules := NodeRules{Cluster: awsapi.Cluster{ID: clusterID}, Owner: owner}
		want := slices.Contains([]string{clientPrefix + owner, healthPrefix + owner, shared}, description)
		if got := nodeRules.oursIn(&Group{ID: "sg-1"})(allTraffic("sg-2"), description); got != want {
			t.Fatalf("%q is ours: %t", description, got)
		}
	})
}
