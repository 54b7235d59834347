// Package suggest finds the name that a user probably meant.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name closest to typed, ignoring case, and how many
// edits away it is. The earlier name wins a tie.
func Nearest(typed string, known []string) (name string, edits int) {
	// No name is this long, and comparing takes time in proportion.
	const longest = 200
	typed = strings.ToLower(typed[:min(len(typed), longest)])
	for i, candidate := range known {
		if distance := levenshtein.ComputeDistance(typed, strings.ToLower(candidate)); i == 0 || distance < edits {
			name, edits = candidate, distance
		}
	}
	return name, edits
}
