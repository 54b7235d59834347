package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const roleConfig = "RoleARN = arn:aws:iam::111122223333:role/elb\n"

func TestIAMPolicy(t *testing.T) {
	l := newAWSLab(t)
	run := func(code int, args ...string) string {
		t.Helper()
		process := l.Start([]string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}, l.Binary(),
			append([]string{"iam-policy"}, args...)...)
		equal(t, "the exit code of "+strings.Join(args, " "), process.Wait(), code)
		return process.Log()
	}
	config := "--cloud-config=" + l.WriteFile([]byte("[Global]\nKubernetesClusterID = prod\n"+
		"VPC = vpc-0123456789abcdef0\nRouteTableID = rtb-0123456789abcdef0\n"+roleConfig))
	goldenReport(t, "iam-policy-help", run(0, "--help"))
	golden(t, "iam-policy-all",
		run(0, config, "--controllers=*,tagging", "--cluster-cidr=100.96.0.0/11", "--with=fargate", "-o", "json"))
	golden(t, "iam-policy-routes", run(0, "--cluster-id=prod", "--controllers=-service,*",
		"--cluster-cidr=100.96.0.0/11", "--without", "topology"))
	golden(t, "iam-policy-assume-role", run(0, config, "--assume-role"))

	shipped := string(must(os.ReadFile(filepath.Join(shared.Root, "deploy", "iam", "policy.json")))(t))
	note, policy, _ := strings.Cut(run(0), "\n")
	contains(t, "the note", note, "--cluster-id")
	equal(t, "deploy/iam/policy.json, which `make generate` rewrites", shipped, policy)
	equal(t, "the policy with routes turned off",
		run(0, "--cluster-cidr=100.96.0.0/11", "--configure-cloud-routes=false"), run(0))
	equal(t, "an untidy list", run(0, "--with", " Fargate, routes,"), run(0, "--with=fargate", "--with=routes"))

	var refusals string
	for _, args := range [][]string{
		{"--with=fargat"}, {"--without=nlb"}, {"--with=routes", "--without=routes"}, {"--controllers=*,taging"},
		{"--assume-role"}, {config, "--cluster-id=dev"}, {"--cluster-id=${aws:username}"},
		{"--cloud-config=absent.conf"}, {"-o", "yaml"},
	} {
		refusals += run(2, args...)
	}
	golden(t, "iam-policy-errors", refusals)
	equal(t, "AWS calls", l.Gateway.Calls().String(), "")
}

func TestControllerIsDeniedWhatItsPolicyLacks(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	controller := l.StartController(lab.Controller{
		Config: underFull.Config, PolicyArgs: []string{"--without=target-group-attributes"},
	})
	web := l.CreateService("web", lab.AsNLB, set("target-group-attributes", "preserve_client_ip.enabled=false"))
	l.WaitUntil("a refusal", func() error {
		if !slices.ContainsFunc(l.Gateway.Calls(),
			func(r gateway.Record) bool { return r.ErrorCode == "AccessDenied" }) {
			return fmt.Errorf("no call for %s is denied", web.Name)
		}
		return nil
	})
	controller.Kill()
	l.WaitForQuiet()
	denied := l.Denied()
	equal(t, "some action is reported", len(denied) > 0, true)
	for _, action := range denied {
		contains(t, "the denied action", action, "TargetGroupAttributes")
	}
}

func TestControllerAssumesItsRoleUnderThePolicies(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{Config: roleConfig})
	l.WaitForTargets(l.CreateService("web"), "a")
	equal(t, "the first call", l.Gateway.Calls()[0].Permission(), "sts:AssumeRole")
}

func TestGatewayNamesTheCorrectionsThatApplied(t *testing.T) {
	l := newAWSLab(t)
	equal(t, "before", slices.Contains(l.Gateway.AppliedCorrections(), "dryRuns"), false)
	equal(t, "a dry run", code(l.EC2.DeleteSecurityGroup(t.Context(), &ec2.DeleteSecurityGroupInput{
		DryRun: new(true), GroupId: &l.NodeSecurityGroup,
	})), "DryRunOperation")
	equal(t, "after", slices.Contains(l.Gateway.AppliedCorrections(), "dryRuns"), true)
}
