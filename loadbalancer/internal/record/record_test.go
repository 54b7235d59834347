package record

import (
	"maps"
	"testing"

	v1 "k8s.io/api/core/v1"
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
		"dropped": "off", "theirs": "off",
	})
	if want := (map[string]string{"new": "on", "dropped": "off"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if len(ledger.Ahead()) != 3 || len(ledger.Next) != 1 {
		t.Errorf("recorded %v ahead and %v afterwards", ledger.Ahead(), ledger.Next)
	}
}
