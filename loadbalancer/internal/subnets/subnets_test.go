package subnets

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// subnet's zone is the first letter of its ID.
func subnet(id string, tagKeys ...string) Subnet {
	s := Subnet{ID: id, Zone: id[:1], FreeAddresses: 8, Tags: awsapi.Tags{}}
	for _, key := range tagKeys {
		s.Tags[key] = "1"
	}
	return s
}

func list(ids string) (all Subnets) {
	for id := range strings.FieldsSeq(ids) {
		all = append(all, subnet(id))
	}
	return all
}

func TestDiscover(t *testing.T) {
	const ours, theirs, role = "kubernetes.io/cluster/prod", "kubernetes.io/cluster/other", "kubernetes.io/role/elb"
	full := subnet("a1", ours)
	full.FreeAddresses = 7
	topology := Topology{
		main: internetGateway, edgeZones: []string{"e"},
		gateways: map[string]gateway{"private": natGateway, "a-private": natGateway, "a-shielded": otherGateway},
	}
	for name, c := range map[string]struct {
		all     Subnets
		request Request
		want    string
	}{
		"smallest ID, by zone, no edge zone": {all: list("b1 a1 a2 e1"), want: "a1 b1"},
		"public":                             {all: list("a1 private"), want: "a1"},
		"internal":                           {list("a1 private"), Request{Internal: true}, "a1 private"},
		"none will do":                       {all: list("private")},
		"cluster tag": {
			all: Subnets{subnet("a1"), subnet("a2", ours), subnet("b1", theirs)}, want: "a2",
		},
		"role tag": {all: Subnets{subnet("a1", ours), subnet("a2", role)}, want: "a2"},
		"internal role tag": {Subnets{subnet("a1", role), subnet("a2", "kubernetes.io/role/internal-elb")},
			Request{Internal: true}, "a2"},
		"behind a firewall, and never in its subnets": {
			all: Subnets{subnet("a1"), subnet("a-shielded", ours, role), subnet("b1")}, want: "a-shielded",
		},
		"a live one stays in the firewall's": {
			Subnets{subnet("a1"), subnet("a-shielded", ours, role)}, Request{Current: []string{"a1"}}, "a1",
		},
		"the incumbent knows no firewall": {
			Subnets{subnet("a1"), subnet("a-shielded", ours, role)}, Request{AsIncumbent: true}, "a1",
		},
		"a role tag beside a NAT gateway is a slip": {
			all: Subnets{subnet("a1"), subnet("a-private", ours, role)}, want: "a1",
		},
		"and so is one beside tagged public subnets": {
			all: Subnets{subnet("a-shielded", ours, role), subnet("a1", role), subnet("b1")}, want: "a1 b1",
		},
		"each zone for itself": {
			all: Subnets{subnet("a1"), subnet("a-shielded", ours, role), subnet("b1", role)}, want: "a-shielded b1",
		},
		"a live one stays behind the firewall": {
			Subnets{subnet("a1", role), subnet("a-shielded", role)},
			Request{Current: []string{"a-shielded"}}, "a-shielded",
		},
		"a zone without a gateway has no firewall": {
			all: Subnets{subnet("a-shielded", role), subnet("b1")}, want: "b1",
		},
		"internal prefers private": {
			Subnets{subnet("a1", ours), subnet("a-private", ours)}, Request{Internal: true}, "a-private",
		},
		"unless it is live": {
			Subnets{subnet("a1", ours), subnet("a-private", ours)},
			Request{Internal: true, Current: []string{"a1"}}, "a1",
		},
		"fallback":                     {all: Subnets{subnet("a1", theirs), subnet("f1", theirs)}, want: "f1"},
		"a full subnet is passed over": {all: Subnets{full, subnet("a2", ours)}, want: "a2"},
		"but not left": {Subnets{full, subnet("a2", ours, role), subnet("c1")},
			Request{Current: []string{"a1"}}, "a1 c1"},
	} {
		c.request.Cluster = awsapi.Cluster{ID: "prod", FallbackSubnetID: "f1"}
		chosen, err := Discover(c.all, topology, c.request)
		if got := strings.Join(chosen.IDs(), " "); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestPinned(t *testing.T) {
	all := list("a1 a2 b1 c1")
	all[1].Tags["Name"], all[2].Tags["Name"], all[3].Tags["Name"] = "twin", "edge", "twin"
	if chosen, err := Pinned(all, []string{"edge", "a1"}); err != nil || fmt.Sprint(chosen.IDs()) != "[b1 a1]" {
		t.Errorf("got %v, %v; want the annotation's order", chosen.IDs(), err)
	}
	_, err := Pinned(all, []string{"a1", "a2", "twin", "lost"})
	for _, want := range []string{"second subnet in a", "a2 and c1", "lost"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}

func TestMove(t *testing.T) {
	for _, c := range []struct {
		from, to, want string
		ok             bool
	}{
		{"a1 b1", "b1 a1", "", true},
		{"a1", "b1", "[a1 b1][b1]", true},
		{"a1 b1", "a2 b2", "[b1][b1 a2][a2][a2 b2]", true},
		{"a1 b1", "a2", "[b1][b1 a2][a2]", true},
		{"a1", "a2 b1", "[a1 b1][b1][b1 a2]", true},
		{"a1", "a2", "", false},
	} {
		changes, ok := Move(list(c.from), list(c.to), nil)
		var got strings.Builder
		for _, change := range changes {
			fmt.Fprint(&got, change.Result.IDs())
		}
		if got.String() != c.want || ok != c.ok {
			t.Errorf("%s to %s: got %s, %t; want %s", c.from, c.to, &got, ok, c.want)
		}
	}
}
