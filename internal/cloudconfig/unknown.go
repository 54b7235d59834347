package cloudconfig

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/suggest"
)

// gcfg tells where it met an unknown name only in the text of its warning.
var unknownPlace = regexp.MustCompile(`(?s)section "([^"]*)".*?(?:, variable "([^"]*)")?$`)

// describeUnknown returns one note for each unknown section or key.
func describeUnknown(warnings []error) []string {
	var notes []string
	seen := sets.New[string]()
	for _, warning := range warnings {
		place := unknownPlace.FindStringSubmatch(warning.Error())
		section, key := place[1], place[2]
		if name := strings.ToLower(section + " " + key); !seen.Has(name) {
			seen.Insert(name)
			notes = append(notes, describeName(section, key))
		}
	}
	return notes
}

func describeName(section, key string) string {
	var sections []string
	for field := range reflect.TypeFor[file]().Fields() {
		sections = append(sections, field.Name)
	}
	nearestSection, edits := suggest.Nearest(section, sections)
	switch {
	case edits > 0:
		return fmt.Sprintf("unknown section [%s] is ignored; the nearest is [%s]", section, nearestSection)
	case key == "":
		return fmt.Sprintf("a [%s] section with a quoted name is ignored; remove the name", nearestSection)
	}
	// A key may be right but in the wrong section, so look in all, its own first.
	var keys, homes []string
	for _, home := range append([]string{nearestSection}, sections...) {
		for _, known := range keysOf(home) {
			keys, homes = append(keys, known), append(homes, home)
		}
	}
	nearestKey, _ := suggest.Nearest(key, keys)
	return fmt.Sprintf("unknown key [%s] %s is ignored; the nearest is [%s] %s",
		nearestSection, key, homes[slices.Index(keys, nearestKey)], nearestKey)
}

func keysOf(section string) []string {
	field, _ := reflect.TypeFor[file]().FieldByName(section)
	holder := field.Type
	for holder.Kind() != reflect.Struct {
		holder = holder.Elem()
	}
	var keys []string
	for key := range holder.Fields() {
		keys = append(keys, key.Name)
	}
	return keys
}
