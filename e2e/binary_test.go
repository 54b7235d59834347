package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var (
	flagInHelp   = regexp.MustCompile(`(?m)^(?:  (-\w, )| {6})(--\S+(?: \S+)?)`)
	metricInPage = regexp.MustCompile(`(?m)^# TYPE (\S+ \S+)$`)
	// These depend on the Go release, the platform, the garbage collector or a slow apiserver.
	unstableMetric = regexp.MustCompile(`^(go_|process_|rest_client_(transport_|request_retries_))`)
)

func TestBinaryKeepsItsFlags(t *testing.T) {
	t.Parallel()
	l := shared.NewAWS(t)
	help := l.Start(nil, l.Binary(), "--help")
	equal(t, "the exit code", help.Wait(), 0)
	var flags []string
	for _, match := range flagInHelp.FindAllStringSubmatch(help.Log(), -1) {
		flags = append(flags, match[1]+match[2]+"\n")
	}
	golden(t, "flags", strings.Join(sorted(flags), ""))
}

// Blank imports bring in the log format and some of the metrics, so the compiler notices the loss of neither.
func TestBinaryKeepsItsMetricsAndLogsJSON(t *testing.T) {
	l := newLab(t)
	l.AddControlPlane("control-plane")
	l.AddWorker("a")
	// The metrics of AWS's errors appear only after one.
	var failed atomic.Bool
	l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		if call.Is(gateway.ELBv2, "CreateListener") && !failed.Swap(true) {
			return gateway.Fail(call, http.StatusBadRequest, "TooManyListeners", "a fault made by the test")
		}
		return next(ctx, call)
	})
	args, readMetrics := serveMetrics(t)
	controller := l.StartController(lab.Controller{
		Config: "[LoadBalancer]\nDriftInterval = 1s\n",
		Args:   append(args, "--leader-elect=true", "--logging-format=json"),
	})
	web := l.CreateService("web", lab.AsNLB)
	waitWhileRunning(t, l, controller, "a sync", func() error { return errorUnless(syncers(l, web) > 0) })
	l.AddWorker("b")

	var names []string
	l.WaitUntil("the metrics that appear last", func() error {
		page, err := readMetrics()
		names = nil
		for _, match := range metricInPage.FindAllStringSubmatch(string(page), -1) {
			names = append(names, match[1]+"\n")
		}
		for _, name := range []string{"serving", "drifted", "node_change_duration_seconds"} {
			if err == nil && !strings.Contains(string(page), "\ncloudprovider_aws_elb_"+name) {
				err = fmt.Errorf("no line has %s", name)
			}
		}
		return err
	})
	golden(t, "metrics", strings.Join(sorted(slices.DeleteFunc(names, unstableMetric.MatchString)), ""))

	equal(t, "the exit code", controller.Stop(), 0)
	var messages []string
	for line := range strings.Lines(controller.Log()) {
		var entry struct{ Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Errorf("a log line is not JSON: %s", line)
		}
		messages = append(messages, entry.Msg)
	}
	contains(t, "the log's messages", strings.Join(messages, "\n"), "Starting aws-cloud-controller-manager")
}

// serveMetrics returns the flags with which a controller serves its metrics to anyone, and a way to read them.
func serveMetrics(t *testing.T) (args []string, read func() ([]byte, error)) {
	port := lab.FreePort(t)
	// The controller signs its own certificate.
	config := &rest.Config{
		Host: fmt.Sprint("https://127.0.0.1:", port), TLSClientConfig: rest.TLSClientConfig{Insecure: true},
	}
	client := must(kubernetes.NewForConfig(config))(t).Discovery().RESTClient()
	return []string{fmt.Sprint("--secure-port=", port), "--authorization-always-allow-paths=/metrics"},
		func() ([]byte, error) { return client.Get().AbsPath("/metrics").DoRaw(t.Context()) }
}

// waitWhileRunning is Lab.WaitUntil, but fails at once if the controller ends.
func waitWhileRunning(t *testing.T, l *lab.Lab, controller *lab.Process, what string, check func() error) {
	t.Helper()
	l.WaitUntil(what, func() error {
		if !controller.Running() {
			t.Fatalf("the controller exited with %d before %s", controller.Wait(), what)
		}
		return check()
	})
}
