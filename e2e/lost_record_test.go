package e2e

import (
	"maps"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// The record is a condition. Earlier releases kept it in an annotation.
const (
	recordCondition  = "LoadBalancerRecord"
	recordAnnotation = "cloud-provider-aws-elb/managed"
)

// putRecord gives a Service the record of a saved copy, or none if that has none, in both places.
func putRecord(l *lab.Lab, service, saved *v1.Service) {
	l.EditService(service, func(service *v1.Service) {
		delete(service.Annotations, recordAnnotation)
		if text, found := saved.Annotations[recordAnnotation]; found {
			metav1.SetMetaDataAnnotation(&service.ObjectMeta, recordAnnotation, text)
		}
	})
	l.EditServiceStatus(service, func(service *v1.Service) {
		meta.RemoveStatusCondition(&service.Status.Conditions, recordCondition)
		if condition := meta.FindStatusCondition(saved.Status.Conditions, recordCondition); condition != nil {
			service.Status.Conditions = append(service.Status.Conditions, *condition)
		}
	})
}

// restartChangesNothing starts a second controller, and checks that the Service keeps its one load balancer.
func restartChangesNothing(t *testing.T, l *lab.Lab, c lab.Controller, service *v1.Service) {
	t.Helper()
	before, hostname := len(l.Gateway.Calls()), l.Hostname(service)
	l.StartController(c)
	waitForSyncs(t, l, []*v1.Service{service}, 2)
	settle(l)
	equal(t, "writes after the restart", l.Gateway.Calls()[before:].Writes().String(), "")
	equal(t, "the hostname", l.Hostname(service), hostname)
	equal(t, "the load balancers", l.Hostnames(), []string{hostname})
}

func TestARolledBackRecordKeepsThePublishedLoadBalancer(t *testing.T) {
	l := newLab(t)
	life := &gateway.TargetLife{}
	l.Gateway.Intercept(life.Intercept)
	l.AddWorker("a")
	controller := l.StartController(lab.Controller{})
	web := l.CreateService("web", lab.AsNLB, replaceWithOverlap("0s"))
	public := l.WaitForHostname(web)

	beginStalledReplacement(l, life, web)
	saved := l.Service(web)
	life.Kill("")
	l.WaitForHostnames(waitForOtherHostname(l, web, public))
	settle(l)
	controller.Kill()

	putRecord(l, web, saved)
	restartChangesNothing(t, l, lab.Controller{}, web)
	l.DeleteServices(web)
	l.NothingLeft()
}

func TestADroppedRecordChangesNothingForAReplacedServiceWithAClass(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	withClasses := lab.Controller{Config: l.AllowClasses()}
	controller := l.StartController(withClasses)
	web := l.CreateService("web", lab.WithClass, replaceWithOverlap("0s"))
	internal := l.WaitForHostname(web)
	l.EditService(web, set("scheme", "internet-facing"))
	l.WaitForHostnames(waitForOtherHostname(l, web, internal))
	settle(l)
	controller.Kill()

	putRecord(l, web, &v1.Service{})
	restartChangesNothing(t, l, withClasses, web)
	l.DeleteServices(web)
	l.NothingLeft()
}

func TestAnOperatorThatPrunesAnnotationsCausesNoWork(t *testing.T) {
	s := newSite(t, clusters[1])
	s.replayIncumbent(t)
	s.add("made-after-the-swap", lab.AsNLB, set("additional-resource-tags", "team=net"))
	s.cluster.config += "[LoadBalancer]\nHealthInterval = off\n"
	s.start(s.Binary())
	waitForSyncs(t, s.Lab, s.services, 1)
	settle(s.Lab)

	before, pruned := s.WaitForQuiet(), 0
	for end := time.Now().Add(3 * time.Second); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		for _, manifest := range s.services {
			if !maps.Equal(s.Service(manifest).Annotations, manifest.Annotations) {
				s.EditService(manifest, func(service *v1.Service) { service.Annotations = manifest.Annotations })
				pruned++
			}
		}
	}
	equal(t, "times that the operator found annotations to prune", pruned, 0)
	equal(t, "AWS calls", len(s.Gateway.Calls())-before, 0)
}
