package record

import (
	"maps"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheStoredForm(t *testing.T) {
	const text = `{"version":1,"keys":["setting:idle","tag:a:b"]}`
	service := &v1.Service{}
	service.Annotations = map[string]string{Annotation: text}
	if r, err := Read(service); err != nil || !r.Has(Tag, "a:b") || r.Has(Tag, "idle") || r.Encode() != text {
		t.Errorf("got %v, %v", r, err)
	}
	service.Annotations[Annotation] = "{"
	if r, err := Read(service); err == nil || r.Encode() != "" {
		t.Errorf("a broken record gave %v, %v", r, err)
	}
}

func TestOnlyWhatWeSetIsReverted(t *testing.T) {
	old := Record{}
	old.Add(Attribute, "dropped", "no default")
	ledger := NewLedger(old, false)
	got := ResolveMap(ledger, Attribute, map[string]string{"new": "on"}, map[string]string{
		"dropped": "off", "theirs": "off", "new": "off",
	})
	if want := (map[string]string{"new": "on", "dropped": "off"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if len(ledger.Ahead()) != 3 || len(ledger.Next) != 1 {
		t.Errorf("recorded %v ahead and %v afterwards", ledger.Ahead(), ledger.Next)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range []string{
		"", "{", "null", `{"version":1,"keys":["setting:idle","tag:a:b",""]}`, `{"version":2,"keys":{"tag":["a"]}}`,
		`{"version":1,"keys":["new-nlb:a=arn","new-nlb:=","new-until:2030-01-01T00:00:00Z","new-until:soon"]}`,
	} {
		f.Add(text)
	}
	read := func(text string) (Record, error) {
		return Read(&v1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{Annotation: text}}})
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := read(text)
		if err != nil && len(first) > 0 {
			t.Fatalf("got keys beside the error %v", err)
		}
		if again, err := read(first.Encode()); err != nil || !maps.Equal(first, again) {
			t.Fatalf("%v is read back as %v, %v", first, again, err)
		}
		recent := first.StillNew(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
		if len(recent.Union(first)) != len(first) {
			t.Fatalf("%v has more than %v", recent, first)
		}
		for id := range recent.NamesByID(NewNLB) {
			if recent.DropNew(NewNLB, id); id != "" && recent.NamesByID(NewNLB)[id] != "" {
				t.Fatalf("%q is still in %v", id, recent)
			}
		}
	})
}
