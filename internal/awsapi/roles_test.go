package awsapi

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/awstest"
)

func TestTheCredentialChainUsesTheConfiguredSTS(t *testing.T) {
	const role = "arn:aws:iam::111122223333:role/ccm"
	setFile := func(t *testing.T, variable, content string) {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv(variable, path)
	}
	sources := map[string]func(*testing.T){
		"AssumeRoleWithWebIdentity": func(t *testing.T) {
			setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "pod-token")
			t.Setenv("AWS_ROLE_ARN", role)
		},
		"AssumeRole": func(t *testing.T) {
			setFile(t, "AWS_CONFIG_FILE", "[default]\nrole_arn = "+role+"\nsource_profile = base\n"+
				"[profile base]\naws_access_key_id = base-key\naws_secret_access_key = s\n")
		},
	}
	for action, useSource := range sources {
		for _, setting := range []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS", "ServiceOverride"} {
			t.Run(action+" by "+setting, func(t *testing.T) {
				var log journal
				server := func(name string) http.HandlerFunc {
					return func(w http.ResponseWriter, r *http.Request) {
						if r.FormValue("Action") != action {
							log.server(name)(w, r)
							return
						}
						log.note(name + " " + action)
						fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>",
							action, assumedRole)
					}
				}
				awstest.Isolate(t, server("AWS_ENDPOINT_URL"))
				t.Setenv("AWS_ACCESS_KEY_ID", "")
				useSource(t)
				access := Access{Region: "us-east-1"}
				switch setting {
				case "AWS_ENDPOINT_URL_STS":
					t.Setenv(setting, awstest.Serve(t, server(setting)))
				case "ServiceOverride":
					access.Overrides = []Override{
						{"sts", "us-east-1", awstest.Serve(t, server(setting)), "us-east-1", ""},
					}
				}
				clients, err := Connect(t.Context(), access)
				if err != nil {
					t.Fatal(err)
				}
				_, err = clients.Read.EC2.DescribeSubnets(t.Context(), nil)
				want := []string{setting + " " + action, "AWS_ENDPOINT_URL DescribeSubnets [role-key us-east-1 ec2]"}
				if diff := cmp.Diff(want, log.lines); err != nil || diff != "" {
					t.Errorf("%v %s", err, diff)
				}
			})
		}
	}
}
