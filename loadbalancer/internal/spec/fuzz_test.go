package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// FuzzParse takes annotations as parsed does. Each bit of switches turns on one edit.
func FuzzParse(f *testing.F) {
	for i, row := range annotations {
		for _, value := range []string{"60", "true", "a=b, c\n\x1b[2Jd"} {
			f.Add(row.name+": "+value, uint8(i), uint8(1))
		}
	}
	for _, written := range []string{
		"ssl-cert: arn:a; ssl-ports: 1,web; backend-protocol: HTTPS ; internl: true",
		"healthcheck-protocol: http; healthcheck-path: /up; healthcheck-interval: 6; healthcheck-timeout: 7",
		"target-node-selector: a in (b,c),!d; target-group-attributes: proxy_protocol_v2.enabled=true",
		"additional-resource-tags: " +
			"kubernetes.io/cluster/prod=shared,kubernetes.io/service-name=a/b,KubernetesCluster=c",
		"additional-resource-tags: " + numbered("k%d=v", 49),
		"extra-security-groups: " + numbered("sg-%d", 5),
	} {
		f.Add(written, uint8(0), uint8(2))
		f.Add("type: nlb; "+written, uint8(1), uint8(2))
	}
	f.Add("type: nlb", uint8(0), uint8(51))

	full := func(_ *v1.ServiceSpec, c *cloudconfig.LoadBalancer) { c.Profile = cloudconfig.ProfileFull }
	f.Fuzz(func(t *testing.T, written string, switches, portCount uint8) {
		edits := []edit{ports(int32(portCount) + 1)}
		for bit, optional := range []edit{full, local, sharedProbe, udp} {
			if switches&(1<<bit) != 0 {
				edits = append(edits, optional)
			}
		}
		asked := parsed(written, edits...)
		dormant := asked.WithDormant(func(Setting) bool { return true })
		for _, s := range []*Spec{asked, cmp.Or(asked.AsWritten, asked), dormant} {
			checkMessagesAreText(t, s)
			if s.Kind != External && len(s.Problems) == 0 {
				checkWithinLimits(t, s)
				checkTagsOf(t, s)
			}
		}
	})
}

func checkMessagesAreText(t *testing.T, s *Spec) {
	t.Helper()
	messages := slices.Concat(s.Problems, s.CreationProblems)
	for _, warning := range slices.Concat(s.Warnings, s.DormantWarnings()) {
		messages = append(messages, warning.Message)
	}
	for _, message := range messages {
		if !utf8.ValidString(message) || strings.ContainsFunc(message, unicode.IsControl) {
			t.Errorf("message %q is not plain text", message)
		}
	}
}

func within[N int | int32](t *testing.T, what string, got, low, high N) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("accepted %d for %s, want %d to %d", got, what, low, high)
	}
}

// The numbers are AWS's, written out so that a wrong constant fails too.
func checkWithinLimits(t *testing.T, s *Spec) {
	t.Helper()
	within(t, "listeners", len(s.Listeners), 1, map[Kind]int{Classic: 100, Network: 50}[s.Kind])
	groups := len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.SecurityGroups.Given,
		s.SecurityGroups.Extra)))))
	if s.SecurityGroups.Own {
		groups++
	}
	within(t, "security groups", groups, 0, 5)
	within(t, "idle timeout", s.Classic.IdleTimeout, 0, 4000)
	within(t, "draining timeout", s.Classic.DrainingTimeout, 0, 3600)
	for _, listener := range s.Listeners {
		check := listener.Health
		within(t, "certificates", len(listener.Certificates), 0, map[Kind]int{Classic: 1, Network: 26}[s.Kind])
		within(t, "attributes", len(listener.TargetGroupAttributes), 0, 103)
		within(t, "health port", check.Port, 0, 65535)
		within(t, "health path length", len(check.Path), 0, 1024)
		within(t, "health interval", check.Interval, 5, 300)
		within(t, "healthy threshold", check.Healthy, 2, 10)
		within(t, "unhealthy threshold", check.Unhealthy, 2, 10)
		if s.Kind == Classic {
			within(t, "health timeout", check.Timeout, 2, min(60, check.Interval-1))
		} else {
			within(t, "health timeout", check.Timeout, 0, min(120, check.Interval))
		}
	}
}

func checkTagsOf(t *testing.T, s *Spec) {
	t.Helper()
	within(t, "tags", len(s.TagsWith(s.OwnerTags())), 2, 50)
	for key, value := range s.Tags {
		within(t, "tag key length", utf8.RuneCountInString(key), 1, 128)
		within(t, "tag value length", utf8.RuneCountInString(value), 0, 256)
		if key == s.Cluster.TagKey() || key == awsapi.ServiceNameTag || key == awsapi.LegacyClusterTag {
			t.Errorf("the user's tags hold the ownership tag %s=%q", key, value)
		}
	}
}

// FuzzLists checks that spaces, line breaks and empty items change neither a list nor a list of pairs.
func FuzzLists(f *testing.F) {
	for _, value := range []string{"", "a", "a=b=c, d\n e=,", "=a", ",\r\n,a,a", "a\u00a0=\tb"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		loose := "\n " + strings.ReplaceAll(value, ",", " ,,\r\n") + ", "
		if clean := items(value); !slices.Equal(items(loose), clean) || slices.Contains(clean, "") {
			t.Fatalf("%q gives %q, and %q gives %q", value, clean, loose, items(loose))
		}
		clean, cleanErr := pairs[Attributes]().parse(value)
		other, otherErr := pairs[Attributes]().parse(loose)
		_, hasEmptyKey := clean[""]
		if hasEmptyKey || !maps.Equal(clean, other) || (cleanErr == nil) != (otherErr == nil) {
			t.Fatalf("%q gives %q, %v; loosely written, %q, %v", value, clean, cleanErr, other, otherErr)
		}
	})
}
