package cloudconfig

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/suggest"
)

// overrides returns the [ServiceOverride] sections that name a service in use, ordered by label.
func overrides(sections map[string]*overrideSection, found *findings) []awsapi.Override {
	var all []awsapi.Override
	for _, label := range slices.Sorted(maps.Keys(sections)) {
		in := found.in(fmt.Sprintf("ServiceOverride %q", label))
		override, complete := sections[label].read(in)
		if !complete {
			continue
		}
		if nearest, edits := suggest.Nearest(override.Service, awsapi.OverridableServices()); edits > 0 {
			in.note("Service",
				fmt.Sprintf("= %q is ignored: no such service is called; the nearest is %q", override.Service, nearest))
			continue
		}
		set(in, "URL", override.URL, endpointURL, &override.URL)
		if slices.ContainsFunc(all, func(earlier awsapi.Override) bool { return contradicts(earlier, override) }) {
			in.reject("Service", override.Service,
				fmt.Errorf("is overridden twice in %s, with different settings", override.Region))
		}
		all = append(all, override)
	}
	return all
}

func (o *overrideSection) read(in section) (override awsapi.Override, complete bool) {
	complete = true
	required := func(key, text string) string {
		if text = strings.TrimSpace(text); text == "" {
			in.reject(key, text, errors.New("is required"))
			complete = false
		}
		return text
	}
	override = awsapi.Override{
		Service:       required("Service", o.Service),
		Region:        required("Region", o.Region),
		URL:           required("URL", o.URL),
		SigningRegion: required("SigningRegion", o.SigningRegion),
		SigningName:   strings.TrimSpace(o.SigningName),
	}
	return override, complete
}

// contradicts allows a file that holds both ec2 and EC2 to suit two SDK versions.
func contradicts(a, b awsapi.Override) bool {
	sameTarget := strings.EqualFold(a.Service, b.Service) && a.Region == b.Region
	return sameTarget && (a.URL != b.URL || a.SigningRegion != b.SigningRegion || a.SigningName != b.SigningName)
}

func endpointURL(text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return "", errors.New("must be a URL that starts with https:// or http://")
	}
	return text, nil
}
