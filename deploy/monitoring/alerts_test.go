package monitoring

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	_ "github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer" // Registers its metrics and awsapi's.
)

// A metric without samples is not gathered, but its name is taken.
func isRegistered(name string) bool {
	rival := metrics.NewCounter(&metrics.CounterOpts{Name: name, Help: "A rival."})
	return legacyregistry.Register(rival) != nil
}

func TestAlertsNameRegisteredMetrics(t *testing.T) {
	if isRegistered("cloudprovider_aws_elb_no_such_metric") {
		t.Fatal("any name passes for registered")
	}
	text, err := os.ReadFile("alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	if err := yaml.Unmarshal(text, &file); err != nil || len(file.Groups) != 1 || len(file.Groups[0].Rules) == 0 {
		t.Fatalf("read %+v, %v", file, err)
	}
	for _, rule := range file.Groups[0].Rules {
		names := regexp.MustCompile(`cloudprovider_\w+`).FindAllString(rule.Expr, -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", rule.Alert)
		}
		for _, name := range names {
			if !isRegistered(strings.TrimSuffix(name, "_bucket")) {
				t.Errorf("%s names %s, which is not registered", rule.Alert, name)
			}
		}
	}
}

func TestTheDashboardNamesRegisteredMetrics(t *testing.T) {
	text, err := os.ReadFile("dashboard.json")
	names := regexp.MustCompile(`cloudprovider_\w+`).FindAllString(string(text), -1)
	if err != nil || !json.Valid(text) || len(names) == 0 {
		t.Fatalf("it names %v: %v", names, err)
	}
	for _, name := range names {
		if !isRegistered(strings.TrimSuffix(name, "_bucket")) {
			t.Errorf("%s is not registered", name)
		}
	}
}
