package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

// A report for people fits the page, whatever it quotes.
func goldenReport(t *testing.T, name, report string) {
	t.Helper()
	equal(t, "lines of "+name+" over 80 columns", regexp.MustCompile(`.{81,}`).FindAllString(report, -1), nil)
	golden(t, name, report)
}

func TestDoctor(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.AddWorker("b")
	l.CreateService("web")
	o := newOperator(t, l, "")
	goldenReport(t, "doctor-help", o.run(0, "doctor", "--help"))
	goldenReport(t, "doctor-sound", o.run(0, "doctor", "--as", lab.ControllerUser))
	l.NothingLeft()

	untagged := []string{l.CreateSecurityGroup("first", nil), l.CreateSecurityGroup("second", nil)}
	l.Join("two-groups", l.Launch(1, lab.Machine{SecurityGroups: untagged})[0])
	allowed := slices.DeleteFunc(fake.IncumbentPolicy(), func(action string) bool {
		return action == "ec2:DeleteSecurityGroup"
	})
	defer l.Gateway.Intercept(gateway.AllowOnly(allowed...))()
	goldenReport(t, "doctor-faults",
		newOperator(t, l, "[NodeFilter]\nExcludeCordon = true\n").run(1, "doctor", "--as", "nobody"))
	goldenReport(t, "doctor-bad-config",
		newOperator(t, l, "[LoadBalancer]\nProfile = most\nDriftInterval = 10\n").run(1, "doctor"))

	writes := l.Gateway.Calls().Writes()
	equal(t, "writes tried", len(writes), 22)
	equal(t, "writes that were no dry run",
		writes.Where(func(call gateway.Call) bool { return call.Params.Get("DryRun") != "true" }).String(), "")
}

func TestDoctorWithoutCredentialsOrKubeconfig(t *testing.T) {
	t.Parallel()
	l := shared.NewAWS(t)
	process := l.Start([]string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}, l.Binary(), "doctor", "-o", "json",
		"--cloud-config", l.WriteFile([]byte(l.CloudConfig())))
	equal(t, "the exit code", process.Wait(), 1)
	var report struct{ Findings []inspect.Finding }
	must(0, json.Unmarshal([]byte(process.Log()), &report))(t)
	var got []string
	for _, finding := range report.Findings {
		got = append(got, finding.Check+" "+string(finding.Status))
	}
	equal(t, "findings", strings.Join(got, ", "), "config ok, credentials fail, iam skip, rbac fail")
}
