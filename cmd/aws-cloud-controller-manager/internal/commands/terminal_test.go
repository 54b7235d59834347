package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

func TestLongNodeNamesFitThePage(t *testing.T) {
	explanation := inspect.Explanation{Service: "shop/web", Kind: "NLB"}
	for i := range 200 {
		explanation.Nodes = append(explanation.Nodes, inspect.NodeVerdict{
			Name:   fmt.Sprintf("ip-172-31-100-%d.ap-southeast-2.compute.internal", i),
			Reason: "InstanceNotRunning",
			Detail: "stopped",
			Health: "unhealthy",
		})
	}
	var out strings.Builder
	printService(&out, explanation)
	for line := range strings.SplitSeq(out.String(), "\n") {
		if len(line) > pageWidth {
			t.Fatalf("too wide: %s", line)
		}
	}
	for _, want := range []string{"\nip-172-31-100-199.  no", "ap-southeast-2.compute.internal"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	table(&out, [][]string{{"a\x1b[2Jb\nc\td", "e"}})
	paragraph(&out, "", "f\x1b[31m\rg")
	if got, want := out.String(), `a\x1b[2Jb\nc\td  e`+"\n"+`f\x1b[31m\rg`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
