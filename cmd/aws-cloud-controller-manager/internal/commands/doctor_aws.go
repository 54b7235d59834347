package commands

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/iam"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/providers/aws"
)

func checkCredentials(ctx context.Context, check *inspect.Check, environment *aws.Environment) (accepted bool) {
	_, err := environment.AWS.Read.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	// EC2 says this only to a caller that it knows. A role that cannot be assumed has another code.
	if err == nil || awsapi.Code(err) == "UnauthorizedOperation" {
		check.Add(inspect.OK, "AWS accepts the credentials", "")
		return true
	}
	fix := "Give this process the controller's credentials (an instance profile, " +
		"AWS_PROFILE or AWS_ACCESS_KEY_ID) and a way to reach EC2."
	if role := environment.Config.Access.RoleARN; role != "" {
		fix += " They need sts:AssumeRole on " + role + ", which must trust them."
	}
	check.Add(inspect.Fail, awsapi.Brief(err).Error(), fix)
	return false
}

func checkIAM(ctx context.Context, check *inspect.Check, environment *aws.Environment) {
	var allowed int
	var untestable []string
	for _, result := range iam.Probe(ctx, environment.AWS, environment.Cluster) {
		switch result.Verdict {
		case iam.Allowed:
			allowed++
		case iam.Denied:
			addDenial(check, result.Action)
		case iam.Unclear:
			check.Add(inspect.Skipped, fmt.Sprintf("No clear answer for %s (%v)", result.Name, result.Err),
				"Look for it in the policy.")
		case iam.Untestable:
			_, operation, _ := strings.Cut(result.Name, ":")
			if result.Features()[0].Need == iam.Optional {
				operation += " (optional)"
			}
			untestable = append(untestable, operation)
		}
	}
	if allowed > 0 {
		check.Add(inspect.OK, "Allowed: "+count(allowed, "action")+", tried as reads and EC2 dry runs", "")
	}
	check.Add(inspect.Skipped,
		"ELB has no dry run, so these writes cannot be checked without making them: "+strings.Join(untestable, ", "),
		"Look for them in the policy, under elasticloadbalancing.")
}

func addDenial(check *inspect.Check, action iam.Action) {
	features := action.Features()
	var purposes []string
	for _, feature := range features {
		purposes = append(purposes, feature.Buys)
	}
	message := action.Name + " is denied. It is for " + strings.Join(purposes, "; and for ")
	if features[0].Need == iam.Always {
		check.Add(inspect.Fail, message, "Allow it in the controller's IAM policy.")
	} else {
		check.Add(inspect.Warn, message, "If you want that, allow it in the controller's IAM policy.")
	}
}
