package cloudconfig

import (
	_ "embed"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

//go:embed testdata/full.ini
var fullFile string

var asText = cmp.Options{
	cmp.Transformer("selector", labels.Selector.String),
	cmp.Comparer(func(a, b *regexp.Regexp) bool { return a == b || a != nil && b != nil && a.String() == b.String() }),
}

func mustRead(t *testing.T, text string) (Config, []string) {
	t.Helper()
	config, notes, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return config, notes
}

func TestEveryKeyHoweverTheFileWasSaved(t *testing.T) {
	notGPU, _ := labels.Parse("pool notin (gpu)")
	want := Config{
		Access: awsapi.Access{
			Rates:     awsapi.PublishedRates(),
			Region:    "us-west-2",
			RoleARN:   "arn:aws:iam::123456789012:role/ccm",
			SourceARN: "arn:aws:eks:us-west-2:123456789012:cluster/prod",
			Overrides: []awsapi.Override{{
				Service:       "ec2",
				Region:        "us-west-2",
				URL:           "https://ec2.example.com",
				SigningRegion: "signing-region",
				SigningName:   "signing-name",
			}},
		},
		Cluster: awsapi.Cluster{
			ID: "prod", Region: "us-west-2", VPCID: "vpc-0abc", FallbackSubnetID: "subnet-0abc", LegacyTag: true,
		},
		NodeIPFamilies:        []v1.IPFamily{"IPv6", "IPv4"},
		RouteTableID:          "rtb-0abc",
		TopologyInstanceTypes: regexp.MustCompile("^p5"),
		NodeFilter: NodeFilter{
			ControlPlaneNodes: ControlPlaneNever, ExcludeCordoned: true, Selector: notGPU, MaxTargets: 100,
			ControlPlaneLabels:       []Mark{{"example.com/tier", "control"}, {"example.com/master", ""}},
			ControlPlaneTaints:       []Mark{{"dedicated", "control"}},
			ControlPlaneInstanceTags: []Mark{{"Role", "control plane"}},
			DepartingTaints:          []string{"example.com/draining"},
		},
		LoadBalancer: LoadBalancer{
			DefaultsToNLB:            true,
			DefaultsToInternal:       true,
			Profile:                  ProfileFull,
			RulesPerSecurityGroup:    200,
			DriftPolicy:              DriftReport,
			DriftInterval:            90 * time.Second,
			DisableNodeRules:         true,
			ClassicSecurityGroup:     "sg-0abc",
			ManagedNLBSecurityGroups: true,
			SharedProbe:              true,
			SharedProbePort:          10300,
			Classes:                  []string{"service.k8s.aws/nlb", "example.com/nlb"},
			SharedProbePath:          "/livez",
		},
		Draining: Draining{
			HoldNodes: true, MaxHold: 15 * time.Minute, Image: "example.com/pause:3.10", Namespace: "holds",
		},
	}
	windows := strings.ReplaceAll(fullFile, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":            fullFile,
		"BOM and CRLF":     "\ufeff" + windows,
		"Latin-1 comment":  "; caf\xe9\n" + fullFile,
		"bare CR":          strings.ReplaceAll(fullFile, "\n", "\r"),
		"lower-case names": regexp.MustCompile(`(?m)^\[?\w+`).ReplaceAllStringFunc(fullFile, strings.ToLower),
		"quoted values":    regexp.MustCompile(`(?m) = (.*)$`).ReplaceAllString(fullFile, `=" $1 " # why`),
	} {
		got, notes := mustRead(t, text)
		if diff := cmp.Diff(want, got, asText); diff != "" || len(notes) > 0 {
			t.Errorf("%s: notes %q, %s", name, notes, diff)
		}
	}
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	var allEmpty string
	for _, name := range []string{"Global", "NodeFilter", "LoadBalancer"} {
		allEmpty += "[" + name + "]\n" + strings.Join(keysOf(name), "=\n") + "=\n"
	}
	for _, tc := range []struct{ typed, clean string }{
		{allEmpty, ""},
		{"[global]\nsubnetId=\nClusterServiceSharedLoadBalancerHealthProbePort = 0", ""},
		{"[Global]\nZone = us-gov-west-1a", "[Global]\nRegion = us-gov-west-1"},
		{"[Global]\nZone = us-east-1a\nRegion = eu-west-1", "[Global]\nRegion = us-east-1"},
		{"[Global]\nDisableSecurityGroupIngress", "[Global]\nDisableSecurityGroupIngress = YES"},
		{"[Global]\nNodeIPFamilies = IPv6, ipv4, ipv6", "[Global]\nNodeIPFamilies = ipv6\nNodeIPFamilies = ipv4"},
		{"[NodeFilter]\nExcludeCordoned = on\nExcludeCordoned = 0", ""},
		{"[NodeFilter]\nSelector = a=1\nSelector = !b", "[NodeFilter]\nSelector = a=1,!b"},
		{"[NodeFilter]\nControlPlaneLabel = a = 1, b", "[NodeFilter]\nControlPlaneLabel = a=1\nControlPlaneLabel = b"},
		{"[LoadBalancer]\nProfile = FULL", "[LoadBalancer]\nProfile = full"},
	} {
		got, _ := mustRead(t, tc.typed)
		want, _ := mustRead(t, tc.clean)
		if diff := cmp.Diff(want, got, asText); diff != "" {
			t.Errorf("%q: %s", tc.typed, diff)
		}
	}
}

func TestNoFileGivesTheDefaults(t *testing.T) {
	got, _, err := Read(nil)
	if diff := cmp.Diff(Default(), got, asText); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func override(label, service, url string) string {
	return "[ServiceOverride \"" + label + "\"]\nService=" + service + "\nRegion=us-east-1\nURL=" + url +
		"\nSigningRegion=us-east-1\n"
}

func TestWhatHasNoEffectIsNotedOnce(t *testing.T) {
	for text, want := range map[string]string{
		"[Global]\nKubernetesClustrID = a\nkubernetesclustrid = b": "unknown key [Global] KubernetesClustrID is " +
			"ignored; the nearest is [Global] KubernetesClusterID",
		"[global]\ndisableStrictZoneCheck = true": "unknown key [Global] disableStrictZoneCheck is ignored",
		"[Global]\nProfile = full":                "the nearest is [LoadBalancer] Profile",
		"[NodeFilters]\nSelector = a\nMaxTargets = 1": "unknown section [NodeFilters] is ignored; " +
			"the nearest is [NodeFilter]",
		"[Global \"prod\"]\nRegion = us-east-1":             "a [Global] section with a quoted name is ignored",
		"[Global]\nZone = us-east-1a\nRegion = eu-west-1":   "[Global] Region is ignored: Zone is in us-east-1",
		"[Global]\nSourceARN = arn:aws:eks:r:1:cluster/a":   "SourceARN is ignored without RoleARN",
		override("a", "s3", "s3.example.com"):               `[ServiceOverride "a"] Service = "s3" is ignored`,
		override("a", "ec2", "http://a") + "SigningNam = x": "the nearest is [ServiceOverride] SigningName",
	} {
		if _, notes := mustRead(t, text); len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%q gives the notes %q, want one with %q", text, notes, want)
		}
	}
}

func TestEveryBadValueIsReportedWithKeyAndCause(t *testing.T) {
	bad := []struct{ section, key, value, cause string }{
		{"Global", "Zone", "west", "must be a zone"},
		{"Global", "Region", "US East", "must be a region"},
		{"Global", "VPC", "subnet-0abc", "must be one ID that starts with vpc-"},
		{"Global", "SubnetID", "subnet-1,subnet-2", "must be one ID"},
		{"Global", "RoleARN", "ccm", "arn: invalid prefix"},
		{"Global", "KubernetesClusterID", "'prod'", "must be at most 106"},
		{"Global", "DisableSecurityGroupIngress", "maybe", "must be true or false"},
		{"Global", "NodeIPFamilies", "ipv5", "must be one of"},
		{"Global", "NLBSecurityGroupMode", "managed", "must be exactly Managed"},
		{"Global", "ClusterServiceLoadBalancerHealthProbeMode", "shared", "must be exactly ServiceNodePort or Shared"},
		{"Global", "ClusterServiceSharedLoadBalancerHealthProbePort", "65536",
			"must be a whole number from 0 to 65535"},
		{"Global", "ClusterServiceSharedLoadBalancerHealthProbePath", "healthz", "must be a path"},
		{"Global", "SupportedTopologyInstanceTypePattern", "(", "error parsing regexp"},
		{"NodeFilter", "ControlPlaneNodes", "true", "must be one of"},
		{"NodeFilter", "ControlPlaneTaint", "a=b:NoSchedule", "must be key or key=value, with no :effect"},
		{"NodeFilter", "ControlPlaneInstanceTag", "=b", "must be key or key=value"},
		{"NodeFilter", "DepartingTaint", "a=b", "must be a taint's key alone"},
		{"NodeFilter", "Selector", "pool in gpu", "unable to parse"},
		{"NodeFilter", "MaxTargets", "-1", "must be a whole number"},
		{"LoadBalancer", "RulesPerSecurityGroup", "0", "must be a whole number from 1 to"},
		{"LoadBalancer", "Profile", "ful", "must be one of"},
		{"LoadBalancer", "DriftInterval", "10", "must be 1s or more, with a unit"},
	}
	var text string
	for _, line := range bad {
		text += "[" + line.section + "]\n" + line.key + " = " + line.value + "\n"
	}
	_, _, err := Read(strings.NewReader(text))
	for _, line := range bad {
		want := "[" + line.section + "] " + line.key + ` = "` + line.value + `": ` + line.cause
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"Region = us-east-1":          "1:1: expected section header",
		"[Global]\nRegion: us-east-1": "2:7",
		"[Global]\nRegion":            `variable "Region"`,
		"[Global]\nKubernetesClusterID = a\nKubernetesClusterTag = b": `differs from KubernetesClusterID = "a"`,

		"[ServiceOverride \"a\"]\nService = ec2": `[ServiceOverride "a"] URL = "": is required`,

		override("a", "ec2", "ec2.example.com"):                             "must be a URL",
		override("a", "ec2", "http://a") + override("b", "EC2", "http://b"): "is overridden twice",
		strings.Repeat("\n", maxFileBytes+1):                                "larger than 1 MiB",
	} {
		if _, _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fullFile)
	f.Add("[Global \"a\\\"\"]\nRegion = \"a\\\r\nb\"\nx = a\\\n b")
	f.Fuzz(func(t *testing.T, text string) {
		config, _, err := Read(strings.NewReader(text))
		if err == nil && (config.NodeFilter.Selector == nil || len(config.NodeIPFamilies) == 0) {
			t.Errorf("a default is lost: %+v", config)
		}
	})
}

func TestAFileThatCannotBeReadNamesTheCause(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("[Global]\nRegion = a")
	for want, text := range map[string]string{
		"in UTF-8":            utf16,
		"limit of 2000 lines": "[NodeFilter]\n" + strings.Repeat("Selector = a\n", maxLines),
	} {
		if _, _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestDefaultKindAndScheme(t *testing.T) {
	const lbc = "Classes = service.k8s.aws/nlb\n"
	for text, want := range map[string][2]bool{
		"":                                      {false, false},
		"Classes = example.com/nlb":             {false, false},
		"DefaultType = NLB":                     {true, false},
		"DefaultScheme = internal":              {false, true},
		lbc:                                     {true, true},
		lbc + "DefaultType = classic":           {false, true},
		lbc + "DefaultScheme = internet-facing": {true, false},
	} {
		config, _ := mustRead(t, "[LoadBalancer]\n"+text)
		if got := [2]bool{config.LoadBalancer.DefaultsToNLB, config.LoadBalancer.DefaultsToInternal}; got != want {
			t.Errorf("%q: NLB and internal are %v", text, got)
		}
	}
}
