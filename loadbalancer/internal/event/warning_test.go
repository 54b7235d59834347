package event

import (
	"slices"
	"testing"
)

func TestMessagesStayShort(t *testing.T) {
	for want, got := range map[string]string{
		"a, b, c":                  Some([]string{"a", "b", "c"}),
		"a, b, c and 2 more":       Some([]string{"a", "b", "c", "d", "e"}),
		"port 80":                  Ports([]int32{80}),
		"ports 1, 2, 3 and 1 more": Ports([]int32{1, 2, 3, 4}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWarningNeedsASubjectAndKeepsItsText(t *testing.T) {
	var got Warnings
	got.Add(NoTargets, nil, "none: %s")
	got.Add(OverQuota, []string{"100%d"}, "over: %s")
	if want := (Warnings{{Reason: OverQuota, Message: "over: 100%d"}}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
