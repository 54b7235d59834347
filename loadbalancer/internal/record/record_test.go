package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const uid = "0123abcd-5b7d-4c90-a1e2-6d4f8b0cffff"

func serviceWith(annotation, stored, hostname string) *v1.Service {
	service := &v1.Service{ObjectMeta: metav1.ObjectMeta{
		UID: uid, Annotations: map[string]string{Annotation: annotation},
	}}
	service.Status.Conditions = []metav1.Condition{{Type: Condition, Message: stored}}
	service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{Hostname: hostname}}
	return service
}

func versionOne(keys ...string) string {
	text, _ := json.Marshal(map[string]any{"version": 1, "keys": keys})
	return string(text)
}

// Every key that a release has written, and the stored form of what it becomes.
func TestMigration(t *testing.T) {
	first, second := DefaultName(uid, 0), DefaultName(uid, 1)
	annotation := versionOne(
		"lineage:0=retiring@2026-01-01T00:00:00Z", "lineage:1=active", "lineage:2=successor",
		"owned:prod/"+first, "kind:Classic", "tag:a:b", "tag-digest:01", "setting:tls-policy", "setting:adopted-groups",
		"dormant:proxy-protocol=ab", "dormant-for:"+first, "source-group:sg-1", "inherited-source-group:sg-2",
		"generation.1/owned:prod/"+second, "generation.1/name:shop", "generation.1/setting:class",
		"generation.1/attribute:x", "generation.1/target-group-attribute.80:y", "generation.1/listener-attribute.80:z",
		"generation.1/certificate.443:arn:c", "generation.1/target-group:old", "generation.1/uneditable:stiff",
		"generation.1/new-nlb:shop=arn:n", "generation.1/new-target-group:tg=arn:t",
		"generation.1/new-security-group:own=sg-3", "generation.1/new-until:2026-01-01T00:10:00Z",
		"generation.2/predecessor:internal", "generation.2/predecessor:ip", "generation.2/name:unvouched")
	const want = `{"version":2,"serviceUID":"` + uid + `","lastOrdinal":2,"roles":{` +
		`"0":{"stage":"retiring","since":"2026-01-01T00:00:00Z"},"1":{"stage":"active"},"2":{"stage":"successor"}},` +
		`"hints":{"0":{"clusterID":"prod","kinds":["Classic"],"tags":["a:b"],"settings":["tls-policy"],` +
		`"tagDigests":["01"],"dormant":["proxy-protocol=ab"],"knowsDormant":true},` +
		`"1":{"clusterID":"prod","name":"shop","classed":true,"attributes":["x"],"targetGroupAttributes":{"y":[80]},` +
		`"listenerAttributes":{"z":[80]},"certificates":{"arn:c":[443]},"editedGroups":{"old":[0]},` +
		`"uneditableGroups":["stiff"],"created":{"until":"2026-01-01T00:10:00Z","loadBalancers":["shop"],` +
		`"targetGroups":["tg"],"securityGroups":["own"]}},"2":{"predecessor":{"internal":true,"pods":true}}}}`

	for _, service := range []*v1.Service{
		serviceWith(annotation, "", "shop-0123.elb.us-east-1.amazonaws.com"),
		serviceWith(versionOne("tag:ignored"), want, ""),
	} {
		if got, err := Read(service); err != nil || got.Encode() != want {
			t.Errorf("got %v and\n%s, want\n%s", err, got.Encode(), want)
		}
	}
}

func TestWhatIsNotThisServicesRecordIsANewOne(t *testing.T) {
	var huge []string
	for i := range 1000 {
		huge = append(huge, fmt.Sprintf("tag:%0100d", i))
	}
	for name, c := range map[string]struct {
		annotation, stored string
		fails              bool
	}{
		"a copied annotation": {annotation: versionOne("owned:prod/a0000000000000000000000000000000", "tag:a")},
		"a broken annotation": {annotation: "{", fails: true},
		"a huge annotation":   {annotation: versionOne(huge...), fails: true},
		"two active":          {annotation: versionOne("lineage:1=active", "lineage:2=active")},
		"a restored status":   {stored: `{"version":2,"serviceUID":"other","lastOrdinal":3}`},
		"no active":           {stored: `{"version":2,"serviceUID":"` + uid + `","lastOrdinal":3}`, fails: true},
		"a later release's":   {stored: `{"version":3,"roles":[]}`, fails: true},
	} {
		got, err := Read(serviceWith(c.annotation, c.stored, ""))
		if (err != nil) != c.fails || !reflect.DeepEqual(got.Roles, New(uid).Roles) || got.Encode() != "" {
			t.Errorf("%s gave %+v, %v", name, got, err)
		}
	}
}

func TestTheHostnameSaysWhichIsActive(t *testing.T) {
	stored := New(uid).WithRoles(Roles{0: {Stage: Active}, 1: {Stage: Successor}, 2: {Stage: Unwanted}}).
		WithHints(1, Hints{Name: "My-Shop"})
	for hostname, want := range map[string]Roles{
		"":                                      stored.Roles,
		"another-1.us-east-1.elb.amazonaws.com": stored.Roles,
		DefaultName(uid, 0) + "-1.us-east-1.elb.amazonaws.com": stored.Roles,
		"my-shop-0a.elb.us-east-1.amazonaws.com": {
			0: {Stage: Retiring}, 1: {Stage: Active}, 2: {Stage: Retiring},
		},
		"internal-" + DefaultName(uid, 7) + "-1.us-east-1.elb.amazonaws.com": {
			0: {Stage: Retiring}, 1: {Stage: Retiring}, 2: {Stage: Retiring}, 7: {Stage: Active},
		},
	} {
		if got, err := Current(serviceWith("", stored.Encode(), hostname)); err != nil || !maps.Equal(got.Roles, want) {
			t.Errorf("%q gave %v, %v", hostname, got.Roles, err)
		}
	}
}

func TestNextOrdinal(t *testing.T) {
	gone := New(uid).WithRoles(Roles{0: {Stage: Active}, 3: {Stage: Unwanted}}).WithRoles(New(uid).Roles)
	last := New(uid).WithRoles(Roles{0: {Stage: Active}, math.MaxUint16: {Stage: Retiring}})
	if gone.NextOrdinal() != 4 || last.NextOrdinal() != 1 {
		t.Errorf("got %d after one that is gone, and %d after the last", gone.NextOrdinal(), last.NextOrdinal())
	}
}

func TestTheLargestServiceFits(t *testing.T) {
	var hints Hints
	for i := range int32(50) {
		hints.Tags.Add(fmt.Sprintf("%0128d", i))
		hints.EditedGroups.Add(60000+i, fmt.Sprintf("%032d", i))
		for key := range 25 {
			hints.Certificates.Add(60000+i, fmt.Sprintf("%0100d", key))
			hints.TargetGroupAttributes.Add(60000+i, fmt.Sprintf("%060d", key%13))
		}
	}
	one := New(uid).WithHints(0, hints)
	if err := one.CheckSize(); err != nil {
		t.Error(err)
	}
	if err := one.WithHints(1, hints).CheckSize(); err == nil {
		t.Error("two of them fit, which a condition cannot hold")
	}
}

func TestOnlyWhatWeSetIsReverted(t *testing.T) {
	got, keys := ResolveMap(Set[string]{"dropped", "no default"}, map[string]string{"new": "on", "unknown": "on"},
		map[string]string{"dropped": "off", "theirs": "off", "new": "off"})
	want := map[string]string{"new": "on", "unknown": "on", "dropped": "off"}
	if !maps.Equal(got, want) || !slices.Equal(keys, []string{"new"}) {
		t.Errorf("got %v and %v, want %v", got, keys, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{
		"", "{", "null", versionOne("setting:idle", "tag:a:b", "", "owned:"), `{"version":2,"keys":{"tag":["a"]}}`,
		versionOne("lineage:0=active", "lineage:65535=retiring", "generation.x/name:a", "new-until:soon"),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, _ := Read(serviceWith(text, "", ""))
		if !first.Roles.areValid() || first.Roles.Has(first.NextOrdinal()) || first.CheckSize() != nil {
			t.Fatalf("got %+v", first)
		}
		if again, err := Read(serviceWith("", first.Encode(), "")); err != nil || again.Encode() != first.Encode() {
			t.Fatalf("%+v is read back as %+v, %v", first, again, err)
		}
	})
}
