package suggest

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"internal", "Region", "zone", "none"}
	for _, tc := range []struct {
		typed, name string
		edits       int
	}{
		{"internl", "internal", 1},
		{"REGION", "Region", 0},
		{"bone", "zone", 1},
		{"", "zone", 4},
	} {
		if name, edits := Nearest(tc.typed, known); name != tc.name || edits != tc.edits {
			t.Errorf("Nearest(%q) = %q, %d; want %q, %d", tc.typed, name, edits, tc.name, tc.edits)
		}
	}
}
