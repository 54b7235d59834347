package awsapi

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/google/go-cmp/cmp"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/awstest"
)

// samples returns each counter's value and each histogram's count, by name and labels.
func samples(t *testing.T) map[string]float64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]float64{}
	for _, family := range families {
		for _, sample := range family.Metric {
			name, ours := strings.CutPrefix(family.GetName(), "cloudprovider_aws_api_")
			for _, label := range sample.Label {
				name += " " + label.GetName() + "=" + label.GetValue()
			}
			if ours {
				all[name] = sample.GetCounter().GetValue() + float64(sample.GetHistogram().GetSampleCount())
			}
		}
	}
	return all
}

func TestEveryAPIIsMeasuredAndELBThrottlingIsSeen(t *testing.T) {
	var attempts atomic.Int32
	awstest.Isolate(t, func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, code string) {
			w.WriteHeader(status)
			fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code></Error></ErrorResponse>", code)
		}
		switch action := r.FormValue("Action"); {
		case action == "DescribeTargetGroups":
			refuse(http.StatusForbidden, "AccessDenied")
		case action == "DescribeListeners":
			refuse(http.StatusBadRequest, "LoadBalancerNotFound")
		case action == "DescribeLoadBalancers" && attempts.Add(1) <= 3:
			refuse(http.StatusBadRequest, "Throttling")
		default:
			fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult/></%[1]sResponse>", action)
		}
	})
	clients, err := Connect(t.Context(), Access{Region: "us-east-1"})
	if err != nil {
		t.Fatal(err)
	}
	calls.Reset()
	callErrors.Reset()
	callSeconds.Reset()
	throttledAttempts.Reset()
	failedResponses.Reset()
	twoQuickAttempts := func(o *elb.Options) {
		o.Retryer = retry.AddWithMaxBackoffDelay(retry.AddWithMaxAttempts(o.Retryer, 2), 1)
	}
	_, _ = clients.Read.EC2.DescribeInstances(t.Context(), nil)
	_, _ = clients.Read.EC2.DescribeRouteTables(t.Context(), nil)
	_, _ = clients.Read.ELB.DescribeLoadBalancers(t.Context(), nil, twoQuickAttempts)
	_, _ = clients.Read.ELB.DescribeLoadBalancers(t.Context(), nil, twoQuickAttempts)
	_, _ = clients.Read.ELBV2.DescribeTargetGroups(t.Context(), nil)
	_, _ = clients.Read.ELBV2.DescribeListeners(t.Context(), nil)

	want := map[string]float64{
		"calls_total action=ec2:DescribeInstances result=ok":                             1,
		"calls_total action=ec2:DescribeRouteTables result=ok":                           1,
		"calls_total action=elasticloadbalancing:DescribeLoadBalancers result=ok":        1,
		"calls_total action=elasticloadbalancing:DescribeLoadBalancers result=throttled": 1,
		"calls_total action=elasticloadbalancing:DescribeTargetGroups result=denied":     1,
		"calls_total action=elasticloadbalancing:DescribeListeners result=error":         1,

		"request_duration_seconds request=describe_instance":            1,
		"request_duration_seconds request=describe_route_tables":        1,
		"request_duration_seconds request=elb_describe_load_balancers":  1,
		"request_errors request=elb_describe_load_balancers":            1,
		"request_errors request=elbv2_describe_target_groups":           1,
		"request_errors request=elbv2_describe_listeners":               1,
		"throttled_requests_total operation_name=DescribeLoadBalancers": 3,

		"response_status_total operation=DescribeLoadBalancers service=Elastic Load Balancing status_code=400":   3,
		"response_status_total operation=DescribeTargetGroups service=Elastic Load Balancing v2 status_code=403": 1,
		"response_status_total operation=DescribeListeners service=Elastic Load Balancing v2 status_code=400":    1,
	}
	if diff := cmp.Diff(want, samples(t)); diff != "" {
		t.Error(diff)
	}
}
