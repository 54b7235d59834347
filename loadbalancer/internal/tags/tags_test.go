package tags

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func TestEdits(t *testing.T) {
	before := &record.Update{}
	NewEdit(&spec.Spec{Tags: awsapi.Tags{"a": "1"}}, before)
	before.Next.Tags.Add(awsapi.ServiceNameTag)
	have := awsapi.Tags{"a": "drifted", "theirs": "1", awsapi.ServiceNameTag: "default/web"}
	for name, c := range map[string]struct {
		spec spec.Spec
		want string
	}{
		"unchanged":       {spec.Spec{Tags: awsapi.Tags{"a": "1"}}, ""},
		"unchanged, full": {spec.Spec{Tags: awsapi.Tags{"a": "1"}, EnforcesTags: true}, "[{a drifted 1}]"},
		"swapped":         {spec.Spec{Tags: awsapi.Tags{"b": "2"}}, "[{tag a }][{b  2}]"},
		"removed":         {spec.Spec{}, "[{tag a }]"},
	} {
		var got strings.Builder
		for _, step := range NewEdit(&c.spec, &record.Update{Old: before.Next}).Steps(Resource{Have: have}) {
			fmt.Fprint(&got, step.Changes)
		}
		if got.String() != c.want {
			t.Errorf("%s: got %q, want %q", name, &got, c.want)
		}
	}
}
