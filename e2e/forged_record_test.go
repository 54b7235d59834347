package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// forged gives a Service a record in the old annotation, as anyone who may edit the Service can.
func forged(t *testing.T, keys ...string) lab.ServiceEdit {
	text := must(json.Marshal(map[string]any{"version": 1, "keys": keys}))(t)
	return func(service *v1.Service) {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, recordAnnotation, string(text))
	}
}

func TestAForgedRecordDeletesNothingOfAnotherNamespace(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{})
	victims := []*v1.Service{
		l.CreateService("plain", lab.AsNLB),
		l.CreateService("protected", lab.AsNLB, set("attributes", "deletion_protection.enabled=true")),
	}
	waitForSyncs(t, l, victims, 1)
	before, resources := l.WaitForQuiet(), l.Resources()

	hostile := l.CreateNamespace("hostile")
	var forgers []*v1.Service
	for _, victim := range victims {
		// Every NLB's ARN has "/net/", so it seems to hold this name.
		record := forged(t, "name:net", "new-nlb:net="+*l.NLB(victim).LoadBalancerArn,
			"new-until:2099-01-01T00:00:00Z", "attribute:deletion_protection.enabled")
		forgers = append(forgers, l.CreateService(victim.Name, hostile, lab.AsNLB, set("subnets", "none-such"), record))
	}
	for _, forger := range forgers {
		l.WaitForWarning(forger, "SyncLoadBalancerFailed")
	}
	l.DeleteServices(forgers...)
	equal(t, "writes", l.Gateway.Calls()[before:].Writes().String(), "")
	equal(t, "resources", l.Resources(), resources)
	l.DeleteServices(l.EditService(victims[1], lab.Unannotate("attributes")))
}

func TestAForgedRecordDoesNotEndTheController(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	controller := l.StartController(lab.Controller{})
	// The number after 65535 wraps around to that of the active load balancer.
	web := l.CreateService("web", lab.AsNLB, replaceWithOverlap("keep"),
		forged(t, "lineage:0=active", "lineage:65535=retiring"))
	public := l.WaitForHostname(web)

	l.EditService(web, set("internal", "true"))
	waitWhileRunning(t, l, controller, "the replacement", func() error {
		return errorUnless(l.Hostname(web) != public)
	})
	l.WaitForRoutes(l.Hostname(web), web, "a")
	l.DeleteServices(web)
	l.NothingLeft()
}

func TestAForgedRecordHoldsNoNode(t *testing.T) {
	l := newLab(t)
	l.Gateway.Intercept(refuseBadNames)
	l.AddWorker("a")
	l.AddWorker("b")
	l.StartController(lab.Controller{})
	drainsSoon := drainsFor(time.Second)
	web := l.CreateService("web", lab.AsNLB, drainsSoon)
	forger := l.CreateService("forger", l.CreateNamespace("hostile"), lab.AsNLB, drainsSoon,
		forged(t, "name:no such/name"))
	l.WaitForTargets(web, "a", "b")
	l.WaitUntil("a sync of the forger, good or bad", func() error {
		return errorUnless(meta.FindStatusCondition(l.Service(forger).Status.Conditions, "LoadBalancerSynced") != nil)
	})

	if drain := l.Command("drain", "a", "--timeout=1m"); drain.Wait() != 0 {
		t.Errorf("the node is held:\n%s", drain.Log())
	}
	l.WaitForTargets(web, "b")
}

var validBalancerName = regexp.MustCompile(`^[A-Za-z0-9-]{1,32}$`)

// refuseBadNames answers as ELB does. The emulator only finds no such load balancer.
func refuseBadNames(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
	for _, name := range slices.Concat(call.Strings("Names.member"), call.Strings("LoadBalancerNames.member")) {
		if strings.HasPrefix(call.Action, "DescribeLoadBalancer") && !validBalancerName.MatchString(name) {
			return gateway.Fail(call, http.StatusBadRequest, "ValidationError", "The load balancer name is not valid")
		}
	}
	return next(ctx, call)
}
