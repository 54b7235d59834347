package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the files in testdata/golden")

// golden compares text, with its generated IDs numbered, to testdata/golden/NAME.txt.
func golden(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join("testdata", "golden", name+".txt")
	text = numberIDs(text)
	if *update {
		must(0, os.MkdirAll(filepath.Dir(path), 0o750))(t)
		must(0, os.WriteFile(path, []byte(text), 0o600))(t)
	}
	equal(t, path+", which -update rewrites", text, string(must(os.ReadFile(path))(t)))
}

// Each pattern has a prefix that stays and a part that differs between runs.
var generatedIDs = []*regexp.Regexp{
	regexp.MustCompile(`\b(i-|sg-|subnet-|vpc-|rtb-|lab-)([0-9a-f]{8,17})\b`),
	regexp.MustCompile(`\b(a)([0-9a-f]{31}\b|[0-9a-f]{8}\.\.\.)`),
	regexp.MustCompile(`\b(k8s-[a-z0-9-]+-)([0-9a-f]{10})\b`),
}

// numberIDs numbers the IDs of each kind as they appear. They keep their lengths, and so tables their columns.
func numberIDs(text string) string {
	numbers, counts := map[string]int{}, map[string]int{}
	for _, pattern := range generatedIDs {
		text = pattern.ReplaceAllStringFunc(text, func(id string) string {
			parts := pattern.FindStringSubmatch(id)
			prefix, digits := parts[1], strings.TrimSuffix(parts[2], "...")
			// An ID that is cut short has the number of the whole.
			key := prefix + digits[:8]
			if numbers[key] == 0 {
				counts[prefix]++
				numbers[key] = counts[prefix]
			}
			return fmt.Sprintf("%s%08d%s%s",
				prefix, numbers[key], strings.Repeat("0", len(digits)-8), parts[2][len(digits):])
		})
	}
	return text
}

func TestGoldenIDsKeepTheirWidthAndIdentity(t *testing.T) {
	equal(t, "text",
		numberIDs("i-0abcdef12 i-0fedcba98 i-0abcdef12 sg-0abcdef1 k8s-elb-a0123456789abcdef0123456789abcde "+
			"a01234567... k8s-shop-web-0a1b2c3d4e"),
		"i-000000010 i-000000020 i-000000010 sg-00000001 k8s-elb-a0000000100000000000000000000000 a00000001... "+
			"k8s-shop-web-0000000100")
}
