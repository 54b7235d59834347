package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

var retain = set("deletion-policy", "retain")

// lose removes Services as the loss of their cluster does: no finalizer runs. The controller must be down.
func lose(l *lab.Lab, services ...*v1.Service) {
	for _, service := range services {
		l.EditService(service, func(service *v1.Service) { service.Finalizers = nil })
	}
	l.DeleteServices(services...)
}

// fromGit creates a Service again from its manifest, so with a new UID and new node ports.
func fromGit(l *lab.Lab, manifest *v1.Service, edits ...lab.ServiceEdit) *v1.Service {
	return l.CreateService(manifest.Name, append(edits, func(service *v1.Service) {
		service.Annotations, service.Spec.LoadBalancerClass = manifest.Annotations, manifest.Spec.LoadBalancerClass
	})...)
}

// fromBackup also brings back what the controller had put in the Service's metadata.
func fromBackup(l *lab.Lab, saved *v1.Service) *v1.Service {
	return fromGit(l, saved, func(service *v1.Service) { service.Finalizers = saved.Finalizers })
}

func TestARestoredServiceGetsItsLoadBalancerBack(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	withClasses := lab.Controller{Config: l.AllowClasses()}
	controller := l.StartController(withClasses)
	retained := []*v1.Service{l.CreateService("clb-retain", retain), l.CreateService("nlb-retain", lab.AsNLB, retain)}
	lost := append(bothKinds(l), l.CreateService("class", lab.WithClass))
	backedUp := l.CreateService("backed-up", lab.AsNLB)
	hostnames := map[string]string{}
	for _, service := range append(slices.Concat(retained, lost), backedUp) {
		hostnames[service.Name] = l.WaitForHostname(service)
	}
	balancers := l.Hostnames()
	l.DeleteServices(retained...)
	l.WaitForQuiet()
	controller.Kill()
	backup := l.Service(backedUp)
	lose(l, append(lost, backedUp)...)

	restored := []*v1.Service{fromBackup(l, backup)}
	for _, manifest := range slices.Concat(retained, lost) {
		restored = append(restored, fromGit(l, manifest))
	}
	l.AddWorker("b")
	l.StartController(withClasses)
	for _, service := range restored {
		equal(t, "the hostname of "+service.Name, l.WaitForHostname(service), hostnames[service.Name])
		l.WaitForRoutes(l.Hostname(service), service, "a", "b")
	}
	settle(l)
	equal(t, "the load balancers", l.Hostnames(), balancers)
	equal(t, "orphans", newOperator(t, l, withClasses.Config).look(0, "orphans"), "No orphans.\n")

	for _, service := range retained {
		l.EditService(service, lab.Unannotate("deletion-policy"))
	}
	l.DeleteServices(restored...)
	l.NothingLeft()
}

// Two clusters may share an ID by mistake.
func TestARestoredServiceLeavesALoadBalancerThatServesAnotherCluster(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	controller := l.StartController(lab.Controller{})
	manifest := l.CreateService("web")
	theirs, name := l.WaitForHostname(manifest), lab.BalancerName(manifest)
	before := l.WaitForQuiet()
	controller.Kill()
	lose(l, manifest)
	must(l.ELB.RegisterInstancesWithLoadBalancer(t.Context(), &elb.RegisterInstancesWithLoadBalancerInput{
		LoadBalancerName: &name, Instances: []elbtypes.Instance{{InstanceId: &l.Launch(1, lab.Machine{})[0].ID}},
	}))(t)

	web := fromGit(l, manifest)
	l.StartController(lab.Controller{})
	l.WaitForHostnames(theirs, l.WaitForHostname(web))
	l.WaitUntil("a Warning that names the other load balancer", func() error {
		return errorUnless(slices.ContainsFunc(l.Events(web, v1.EventTypeWarning), func(event v1.Event) bool {
			return strings.Contains(event.Message, name)
		}))
	})
	l.DeleteServices(web)
	equal(t, "writes to the other load balancer", l.Gateway.Calls()[before:].Writes().
		Where(func(call gateway.Call) bool { return call.Mentions(name) }).String(), "")
}

func TestAnAdoptedClassicGetsNoTargetBehindItsOldGroup(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{})
	open := l.CreateService("open", retain)
	hostname := l.WaitForHostname(open)
	l.DeleteServices(open)

	before := len(l.Gateway.Calls())
	attaches := func(call gateway.Call) bool { return call.Is(gateway.ELB, "ApplySecurityGroupsToLoadBalancer") }
	repair := l.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		if attaches(call) {
			return gateway.Fail(call, http.StatusConflict, "InvalidConfigurationRequest", "a fault made by the test")
		}
		return next(ctx, call)
	})
	private := l.CreateService("private", set("adopt", lab.BalancerName(open)),
		lab.Ports(v1.ProtocolTCP, 443), lab.SourceRanges("192.0.2.0/24"))
	waitForCall(l, before, attaches)
	// A new node is another occasion to register.
	l.AddWorker("b")
	l.WaitForQuiet()
	equal(t, "registrations behind the old group", l.Gateway.Calls()[before:].Where(func(call gateway.Call) bool {
		return call.Is(gateway.ELB, "RegisterInstancesWithLoadBalancer")
	}).String(), "")

	repair()
	equal(t, "the hostname", l.WaitForHostname(private), hostname)
	l.WaitForRoutes(hostname, private, "a", "b")
	var rules []string
	for _, group := range l.Classic(open).SecurityGroups {
		rules = append(rules, l.Rules(group)...)
	}
	equal(t, "rules", rules, []string{"icmp 3-4 from 192.0.2.0/24", "tcp 443 from 192.0.2.0/24"})
	l.DeleteServices(private)
	l.NothingLeft()
}
