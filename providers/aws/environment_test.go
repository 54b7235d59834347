package aws

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/awstest"
)

// ec2Showing answers for the instance i-0self, in vpc-self and subnet-self.
func ec2Showing(tags awsapi.Tags) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Filter.1.Value.1") != "i-0self" {
			fmt.Fprint(w, "<DescribeInstancesResponse/>")
			return
		}
		var tagSet string
		for key, value := range tags {
			tagSet += "<item><key>" + key + "</key><value>" + value + "</value></item>"
		}
		fmt.Fprintf(w, `<DescribeInstancesResponse><reservationSet><item><instancesSet><item>
<instanceId>i-0self</instanceId><vpcId>vpc-self</vpcId><subnetId>subnet-self</subnetId><tagSet>%s</tagSet>
</item></instancesSet></item></reservationSet></DescribeInstancesResponse>`, tagSet)
	}
}

func unexpected(t *testing.T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request: %s %s", r.URL, r.FormValue("Action"))
		w.WriteHeader(http.StatusForbidden)
	}
}

func load(t *testing.T, globalKeys ...string) (*Environment, error) {
	return Load(t.Context(), strings.NewReader("[Global]\n"+strings.Join(globalKeys, "\n")), nil)
}

func TestDiscoveryFillsOnlyWhatTheConfigLeavesOut(t *testing.T) {
	prod := awsapi.Tags{"kubernetes.io/cluster/prod": "owned"}
	for name, tc := range map[string]struct {
		key  string
		tags awsapi.Tags
		edit func(*awsapi.Cluster)
	}{
		"nothing given": {"", prod, func(*awsapi.Cluster) {}},
		"legacy tag":    {"", awsapi.Tags{"KubernetesCluster": "prod"}, func(c *awsapi.Cluster) { c.LegacyTag = true }},
		"zone":          {"Zone = us-east-2a", prod, func(c *awsapi.Cluster) { c.Region = "us-east-2" }},
		"cluster ID":    {"KubernetesClusterID = dev", nil, func(c *awsapi.Cluster) { c.ID = "dev" }},
		"subnet":        {"SubnetID = subnet-1", prod, func(c *awsapi.Cluster) { c.FallbackSubnetID = "subnet-1" }},
		"another VPC":   {"VPC = vpc-1", prod, func(c *awsapi.Cluster) { c.VPCID, c.FallbackSubnetID = "vpc-1", "" }},
	} {
		t.Run(name, func(t *testing.T) {
			awstest.Isolate(t, ec2Showing(tc.tags))
			awstest.ServeMetadata(t, awstest.IMDSv2("eu-west-1", "i-0self"))
			want := awsapi.Cluster{ID: "prod", Region: "eu-west-1", VPCID: "vpc-self", FallbackSubnetID: "subnet-self"}
			tc.edit(&want)
			if got, err := load(t, tc.key); err != nil || got.Cluster != want {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		})
	}
}

func TestACompleteConfigNeedsNoCall(t *testing.T) {
	awstest.Isolate(t, unexpected(t))
	awstest.ServeMetadata(t, unexpected(t))
	got, err := load(t, "Region = us-east-1", "VPC = vpc-1", "KubernetesClusterID = prod")
	if want := (awsapi.Cluster{ID: "prod", Region: "us-east-1", VPCID: "vpc-1"}); err != nil || got.Cluster != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFailedDiscoveryNamesTheMissingKeys(t *testing.T) {
	refusing := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
	working := awstest.IMDSv2("eu-west-1", "i-0self")
	for name, tc := range map[string]struct {
		metadata, ec2  http.HandlerFunc
		keys           []string
		missing, cause string
	}{
		"no metadata": {refusing, unexpected(t), nil, "Region, VPC, KubernetesClusterID", "instance metadata failed"},
		"one key short": {refusing, unexpected(t), []string{"Region = us-east-1", "KubernetesClusterID = prod"}, "VPC",
			"instance metadata failed"},
		"EC2 denies": {working, refusing, nil, "VPC, KubernetesClusterID", "DescribeInstances"},
		"not in EC2": {awstest.IMDSv2("eu-west-1", "i-0other"), ec2Showing(nil), nil,
			"VPC, KubernetesClusterID", "i-0other"},
		"untagged": {working, ec2Showing(nil), nil, "KubernetesClusterID", "no tag kubernetes.io/cluster/<id>"},
		"two clusters": {working, ec2Showing(awsapi.Tags{"kubernetes.io/cluster/a": "", "KubernetesCluster": "b"}), nil,
			"KubernetesClusterID", `["a" "b"]`},
	} {
		t.Run(name, func(t *testing.T) {
			awstest.Isolate(t, tc.ec2)
			awstest.ServeMetadata(t, tc.metadata)
			_, err := load(t, tc.keys...)
			if err == nil || !strings.HasPrefix(err.Error(), "set "+tc.missing+" under [Global]") ||
				!strings.Contains(err.Error(), tc.cause) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheFilesRoleAndOverridesReachTheClients(t *testing.T) {
	for _, spelling := range []string{"EC2", "ec2"} {
		awstest.Isolate(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("x-amz-source-account") != "111122223333" ||
				r.Header.Get("x-amz-source-arn") != "arn:aws:eks:r:1:cluster/prod" {
				unexpected(t)(w, r)
			}
			fmt.Fprint(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials>"+
				"<AccessKeyId>role-key</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\n"+
				"<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>"+
				"</Credentials></AssumeRoleResult></AssumeRoleResponse>")
		})
		awstest.ServeMetadata(t, awstest.IMDSv2("eu-west-1", "i-0self"))
		overridden := awstest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Authorization"), "Credential=role-key/") {
				unexpected(t)(w, r)
			}
			ec2Showing(nil)(w, r)
		})
		got, err := load(t, "RoleARN = arn:aws:iam::111122223333:role/ccm", "SourceARN = arn:aws:eks:r:1:cluster/prod",
			"KubernetesClusterTag = prod",
			`[ServiceOverride "1"]`, "Service = "+spelling, "Region = eu-west-1",
			"SigningRegion = eu-west-1", "URL = "+overridden)
		if err != nil || got.Cluster.VPCID != "vpc-self" || got.Cluster.OwnerTags()[awsapi.LegacyClusterTag] != "prod" {
			t.Errorf("%s: got %+v, %v", spelling, got, err)
		}
	}
}

func TestWebIdentityNeedsNoMetadata(t *testing.T) {
	awstest.Isolate(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("WebIdentityToken") == "pod-token":
			fmt.Fprint(w, "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"+
				"<AccessKeyId>pod-key</AccessKeyId>\n"+
				"<SecretAccessKey>s</SecretAccessKey><Expiration>2999-01-01T00:00:00Z</Expiration>"+
				"</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>")
		case strings.Contains(r.Header.Get("Authorization"), "Credential=pod-key/"):
			ec2Showing(nil)(w, r)
		default:
			unexpected(t)(w, r)
		}
	})
	awstest.ServeMetadata(t, unexpected(t))
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("pod-token"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", token)
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/ccm")
	got, err := load(t, "Region = us-east-1", "VPC = vpc-1", "KubernetesClusterID = prod")
	if err == nil {
		err = got.Inventory.Refresh(t.Context(), []string{"i-0self"})
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, known := got.Inventory.Lookup("i-0self"); !known {
		t.Error("EC2 was not read with the pod's credentials")
	}
}
