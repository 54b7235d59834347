package tagging

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Flags are the controller's settings.
type Flags struct {
	tags      map[string]string
	resources []string
	rate      float64
	burst     int
	workers   int
	batching  bool
}

// AddTo registers the flags.
func (f *Flags) AddTo(set *pflag.FlagSet) {
	set.StringToStringVar(&f.tags, "tags", nil, "Tags to put on every Node's instance, as key=value,key=value.")
	set.StringArrayVar(&f.resources, "resources", nil, "What to tag. The only choice is instance.")
	set.Float64Var(&f.rate, "tagging-controller-rate-limit", 0,
		"Instances to handle each second. There is no limit unless this and the burst are above 0.")
	set.IntVar(&f.burst, "tagging-controller-burst-limit", 0,
		"Instances to handle at once before the rate limit applies.")
	set.IntVar(&f.workers, "tagging-controller-concurrent-node-syncs", 1, "Number of workers.")
	set.BoolVar(&f.batching, "tagging-controller-enable-batching", false, "Tag up to 50 instances in one call.")
}

// Validate lists everything that would keep the controller from working.
func (f *Flags) Validate() error {
	var problems []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	check(len(f.tags) > 0 && len(f.tags) <= awsapi.MaxTags,
		"--tags must give the tagging controller 1 to %d tags", awsapi.MaxTags)
	for _, key := range awsapi.Tags(f.tags).Keys() {
		check(key != "" && utf8.RuneCountInString(key) <= awsapi.MaxTagKeyLength && !awsapi.IsAWSTag(key),
			"--tags: the key %q must have 1 to %d characters and not start with aws:", key, awsapi.MaxTagKeyLength)
		check(utf8.RuneCountInString(f.tags[key]) <= awsapi.MaxTagValueLength,
			"--tags: the value of %q is over %d characters", key, awsapi.MaxTagValueLength)
	}
	check(slices.Equal(slices.Compact(slices.Clone(f.resources)), []string{"instance"}),
		"--resources must be instance, not %q", f.resources)
	check(f.rate >= 0, "--tagging-controller-rate-limit must be 0 or more")
	check(f.burst >= 0, "--tagging-controller-burst-limit must be 0 or more")
	check(f.workers > 0, "--tagging-controller-concurrent-node-syncs must be 1 or more")
	return errors.Join(problems...)
}
