package awsapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/awstest"
)

const assumedRole = `<Credentials><AccessKeyId>role-key</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>`

var credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)

// journal notes which server got each request, and how it was signed.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) note(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) server(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		action, scope := r.FormValue("Action"), credentialScope.FindStringSubmatch(r.Header.Get("Authorization"))
		line, result := fmt.Sprint(name, " ", action, " ", scope[1:]), ""
		if action == "AssumeRole" {
			line += fmt.Sprint(" ", r.FormValue("RoleArn"), " ", r.Header.Get("x-amz-source-account"), " ",
				r.Header.Get("x-amz-source-arn"))
			result = assumedRole
		}
		j.note(line)
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", action, result)
	}
}

func TestWhereCallsGoAndHowTheyAreSigned(t *testing.T) {
	var log journal
	awstest.Isolate(t, log.server("default"))
	a, b := awstest.Serve(t, log.server("a")), awstest.Serve(t, log.server("b"))
	for name, tc := range map[string]struct {
		access Access
		want   []string
	}{
		"an override for another region": {Access{Overrides: []Override{{"EC2", "eu-west-1", a, "r1", ""}}}, []string{
			"default DescribeSubnets [test-key us-east-1 ec2]",
			"default DescribeLoadBalancers [test-key us-east-1 elasticloadbalancing]",
			"default DescribeTargetGroups [test-key us-east-1 elasticloadbalancing]",
		}},
		"endpoint IDs": {Access{Overrides: []Override{
			{"ec2", "us-east-1", a, "r1", "name"}, {"elasticloadbalancing", "us-east-1", b, "r2", ""},
		}}, []string{
			"a DescribeSubnets [test-key r1 name]",
			"b DescribeLoadBalancers [test-key r2 elasticloadbalancing]",
			"b DescribeTargetGroups [test-key r2 elasticloadbalancing]",
		}},
		"service IDs win": {Access{Overrides: []Override{
			{"elasticloadbalancing", "us-east-1", a, "r1", ""}, {"Elastic Load Balancing v2", "us-east-1", b, "r2", ""},
			{"EC2", "us-east-1", b, "r3", ""},
		}}, []string{
			"b DescribeSubnets [test-key r3 ec2]",
			"a DescribeLoadBalancers [test-key r1 elasticloadbalancing]",
			"b DescribeTargetGroups [test-key r2 elasticloadbalancing]",
		}},
		"a role": {Access{
			RoleARN:   "arn:aws:iam::111122223333:role/ccm",
			SourceARN: "arn:aws:eks:r:1:cluster/prod",
			Overrides: []Override{{"sts", "us-east-1", a, "r1", ""}},
		}, []string{
			"a AssumeRole [test-key r1 sts] arn:aws:iam::111122223333:role/ccm 111122223333 " +
				"arn:aws:eks:r:1:cluster/prod",
			"default DescribeSubnets [role-key us-east-1 ec2]",
			"default DescribeLoadBalancers [role-key us-east-1 elasticloadbalancing]",
			"default DescribeTargetGroups [role-key us-east-1 elasticloadbalancing]",
		}},
	} {
		log.lines, tc.access.Region = nil, "us-east-1"
		clients, err := Connect(t.Context(), tc.access)
		if err != nil {
			t.Fatal(err)
		}
		_, ec2Err := clients.Read.EC2.DescribeSubnets(t.Context(), nil)
		_, elbErr := clients.Read.ELB.DescribeLoadBalancers(t.Context(), nil)
		_, elbv2Err := clients.Read.ELBV2.DescribeTargetGroups(t.Context(), nil)
		if err, diff := errors.Join(ec2Err, elbErr, elbv2Err), cmp.Diff(tc.want, log.lines); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestAHungAttemptIsCutOffAndRetried(t *testing.T) {
	for name, begin := range map[string]func(http.ResponseWriter){
		"before the headers": func(http.ResponseWriter) {},
		"within the body": func(w http.ResponseWriter) {
			fmt.Fprint(w, "<DescribeSubnetsResponse>")
			_ = http.NewResponseController(w).Flush()
		},
	} {
		t.Run(name, func(t *testing.T) {
			var log journal
			var attempts atomic.Int32
			awstest.Isolate(t, func(w http.ResponseWriter, r *http.Request) {
				if r.ParseForm() == nil && attempts.Add(1) > 1 {
					log.server("default")(w, r)
					return
				}
				begin(w)
				<-r.Context().Done()
			})
			clients, err := connect(t.Context(), Access{Region: "us-east-1"}, 300*time.Millisecond)
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if _, err := clients.Read.EC2.DescribeSubnets(ctx, nil); err != nil || attempts.Load() < 2 {
				t.Errorf("%d attempts: %v", attempts.Load(), err)
			}
		})
	}
}

func TestThrottlesAreRetriedWithoutAQuota(t *testing.T) {
	retryer := newRetryer()
	for code, want := range map[string]bool{
		"DependencyThrottle": true, "Throttling": true, "RequestLimitExceeded": true, "AccessDenied": false,
	} {
		if got := retryer.IsErrorRetryable(&smithy.GenericAPIError{Code: code}); got != want {
			t.Errorf("%s: retried = %v", code, got)
		}
	}
	for i := range 1000 {
		if _, err := retryer.GetRetryToken(t.Context(), &smithy.GenericAPIError{Code: "Throttling"}); err != nil {
			t.Fatalf("retry %d: %v", i, err)
		}
	}
}

func TestARealDenialNamesItsAction(t *testing.T) {
	awstest.Isolate(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		if r.FormValue("Action") == "DescribeSubnets" {
			fmt.Fprint(w, "<Response><Errors><Error><Code>UnauthorizedOperation</Code></Error></Errors></Response>")
			return
		}
		fmt.Fprint(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
	})
	clients, err := Connect(t.Context(), Access{Region: "us-east-1"})
	if err != nil {
		t.Fatal(err)
	}
	_, ec2Err := clients.Read.EC2.DescribeSubnets(t.Context(), nil)
	_, elbv2Err := clients.Read.ELBV2.DescribeTargetGroups(t.Context(), nil)
	for action, err := range map[string]error{
		"ec2:DescribeSubnets": ec2Err, "elasticloadbalancing:DescribeTargetGroups": elbv2Err,
	} {
		wrapped := fmt.Errorf("syncing: %w", err)
		if !IsDenied(wrapped) || IsNotFound(wrapped) || Action(wrapped) != action {
			t.Errorf("%v is read as action %q, code %q", err, Action(wrapped), Code(wrapped))
		}
	}
}

func TestMetadataOverrideAppliesInAnyRegion(t *testing.T) {
	awstest.Isolate(t, http.NotFound)
	awstest.ServeMetadata(t, http.NotFound)
	url := awstest.Serve(t, awstest.IMDSv2("eu-west-1", "i-0abc"))
	got, err := OwnIdentity(t.Context(), Access{
		Overrides: []Override{{Service: "ec2imds", Region: "elsewhere", URL: url}},
	})
	if want := (Identity{Region: "eu-west-1", InstanceID: "i-0abc"}); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnAnswerThatSaysNothingIsAnErrorAndIsRetried(t *testing.T) {
	for _, body := range []string{"", "<html>Sign in to the proxy</html>"} {
		awstest.Isolate(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		clients, err := Connect(t.Context(), Access{Region: "us-east-1"})
		if err != nil {
			t.Fatal(err)
		}
		_, readErr := clients.Read.ELBV2.DescribeLoadBalancers(t.Context(), nil, func(o *elbv2.Options) {
			o.Retryer = aws.NopRetryer{}
		})
		_, writeErr := clients.Write.EC2.DeleteSecurityGroup(t.Context(), nil, func(o *ec2.Options) {
			o.Retryer = aws.NopRetryer{}
		})
		for _, err := range []error{readErr, writeErr} {
			if !errors.Is(err, ErrNoResult) || !newRetryer().IsErrorRetryable(err) {
				t.Errorf("%q gives %v", body, err)
			}
		}
	}
}

func TestAnEmptyListIsToldFromAMissingOne(t *testing.T) {
	for result, want := range map[string]error{"<TargetGroups/>": nil, "": ErrNoResult} {
		awstest.Isolate(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>",
				"DescribeTargetGroups", result)
		})
		clients, err := Connect(t.Context(), Access{Region: "us-east-1"})
		if err != nil {
			t.Fatal(err)
		}
		_, err = Collect(t.Context(), elbv2.NewDescribeTargetGroupsPaginator(clients.Read.ELBV2, nil),
			func(page *elbv2.DescribeTargetGroupsOutput) []elbv2types.TargetGroup { return page.TargetGroups })
		if !errors.Is(err, want) {
			t.Errorf("%q gives %v", result, err)
		}
	}
}
