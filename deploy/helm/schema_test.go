package helm

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

type schema struct{ Properties map[string]schema }

func readSections(t *testing.T) map[string]schema {
	text, err := os.ReadFile("values.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	var values schema
	if err := json.Unmarshal(text, &values); err != nil {
		t.Fatal(err)
	}
	return values.Properties["cloudConfig"].Properties
}

func TestControllerKnowsEachKeyOfTheSchema(t *testing.T) {
	for name, section := range readSections(t) {
		for key := range section.Properties {
			_, notes, err := cloudconfig.Read(strings.NewReader(fmt.Sprintf("[%s]\n%s =\n", name, key)))
			if err != nil || len(notes) > 0 {
				t.Errorf("%s.%s: %q, %v", name, key, notes, err)
			}
		}
	}
}

func TestSchemaAllowsEachDocumentedKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	heading := regexp.MustCompile("^`\\[(\\w+)\\]`")
	firstCell := regexp.MustCompile("(?m)^\\| `[^|]+")
	word := regexp.MustCompile(`\w+`)
	sections, checked := readSections(t), 0
	for part := range strings.SplitSeq(string(manual), "\n## ") {
		name := heading.FindStringSubmatch(part)
		if name == nil {
			continue
		}
		for _, key := range word.FindAllString(strings.Join(firstCell.FindAllString(part, -1), " "), -1) {
			checked++
			if _, allowed := sections[name[1]].Properties[key]; !allowed {
				t.Errorf("values.schema.json refuses %s.%s", name[1], key)
			}
		}
	}
	if checked == 0 {
		t.Error("found no keys in the manual")
	}
}
