package spec

import (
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
		for s := parsed(written, edits...); s != nil; s = s.AsWritten {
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
	messages := slices.Concat(s.Problems, s.Doubts)
	for _, warning := range s.Warnings {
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
	groups := len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Groups.Given, s.Groups.Extra)))))
	if s.Groups.Own {
		groups++
	}
	within(t, "security groups", groups, 0, 5)
	within(t, "idle timeout", s.Classic.IdleTimeout, 0, 4000)
	within(t, "draining timeout", s.Classic.DrainingTimeout, 0, 3600)
	for _, listener := range s.Listeners {
		check := listener.Health
		within(t, "certificates", len(listener.Certificates), 0, 1)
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
