package providerid

import (
	"strings"
	"testing"
)

var cases = []struct {
	providerID string
	kind       Kind
	name       string
}{
	{"", Empty, ""},
	{"aws:///us-east-1a/i-0abc", EC2, "i-0abc"},
	{"aws:////i-0abc", EC2, "i-0abc"},
	{"aws://us-east-1/us-east-1a/i-0abc/", EC2, "i-0abc"},
	{"i-0abc", EC2, "i-0abc"},
	{"aws:///us-east-1a/0123/fargate-ip-10-0-1-5.ec2.internal", Fargate, "fargate-ip-10-0-1-5.ec2.internal"},
	{"fargate-10.0.1.5", Fargate, "fargate-10.0.1.5"},
	{"aws://i-0abc", Foreign, ""},
	{"aws:///us-east-1a/", Foreign, ""},
	{"aws:///us-east-1a/i-", Foreign, ""},
	{"aws:///us-east-1a/i-*", Foreign, ""},
	{"aws:///us-east-1a/i-" + strings.Repeat("a", 63), Foreign, ""},
	{"eks-hybrid:///us-east-1/prod/mi-0abc", Foreign, ""},
	{"gce://project/zone/i-0abc", Foreign, ""},
}

func TestParse(t *testing.T) {
	for _, tc := range cases {
		if kind, name := Parse(tc.providerID); kind != tc.kind || name != tc.name {
			t.Errorf("Parse(%q) = %v, %q; want %v, %q", tc.providerID, kind, name, tc.kind, tc.name)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, tc := range cases {
		f.Add(tc.providerID)
	}
	f.Fuzz(func(t *testing.T, providerID string) {
		kind, id := Parse(providerID)
		if kind != EC2 {
			return
		}
		if strings.ContainsAny(id, `*?\/ `) {
			t.Errorf("%q would reach an EC2 filter", id)
		}
		if kindAgain, again := Parse(Format("us-east-1a", id)); kindAgain != EC2 || again != id {
			t.Errorf("%q comes back as %q", id, again)
		}
	})
}
