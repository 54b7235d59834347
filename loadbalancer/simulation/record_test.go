package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

const (
	oldRecordAnnotation = "cloud-provider-aws-elb/managed"
	recordCondition     = "LoadBalancerRecord"
)

func withoutRecord(s *v1.Service) {
	delete(s.Annotations, oldRecordAnnotation)
	meta.RemoveStatusCondition(&s.Status.Conditions, recordCondition)
}

// withRecordOf puts back the record that a copy of the Service has.
func withRecordOf(saved *v1.Service) serviceEdit {
	return func(s *v1.Service) {
		withoutRecord(s)
		if condition := meta.FindStatusCondition(saved.Status.Conditions, recordCondition); condition != nil {
			s.Status.Conditions = append(s.Status.Conditions, *condition)
		}
	}
}

// withOldRecord writes the annotation that earlier releases wrote, as anyone who may edit the Service can.
func withOldRecord(keys ...string) serviceEdit {
	text, _ := json.Marshal(map[string]any{"version": 1, "keys": keys})
	return func(s *v1.Service) { metav1.SetMetaDataAnnotation(&s.ObjectMeta, oldRecordAnnotation, string(text)) }
}

// whileDown edits a Service between two runs of the controller.
func (r *rig) whileDown(name string, edits ...serviceEdit) {
	r.process.kill()
	synctest.Wait()
	r.editService(name, edits...)
	r.start()
}

func (r *rig) hostnameIs(service, hostname string) condition {
	return func() error {
		return errorIf(r.hostname(service) != hostname, "%s has %q, want %q", service, r.hostname(service), hostname)
	}
}

// writesNothing holds until the next write to AWS.
func (r *rig) writesNothing() condition {
	written := r.lastWritten()
	return func() error { return errorIf(r.lastWritten() != written, "AWS was written to") }
}

var replacements = map[string]struct{ was, edit serviceEdit }{
	"Classic to NLB": {asClassic, asNLB},
	"a class":        {together(withClass, annotate("scheme", "internet-facing")), annotate("scheme", "internal")},
	"names":          {together(asNLB, annotate("name", "first")), together(annotate("name", "second"), internal)},
}

func TestALostRecordLosesNoLoadBalancer(t *testing.T) {
	for name, c := range replacements {
		for moment, wait := range map[string]time.Duration{
			"before the switch": 30 * time.Second, "in the overlap": 5 * time.Minute, "afterwards": 20 * time.Minute,
		} {
			simulateLife(t, name+", "+moment, func(r *rig) {
				r.serve("web", c.was)
				old := r.hostname("web")
				r.editService("web", c.edit, replaces)
				r.sleep(wait)
				made := r.aws.Snapshot().NLBs
				r.whileDown("web", withoutRecord)
				r.sleep(30 * time.Minute)
				r.want(r.loadBalancersAre(1))
				r.must(errorIf(r.hostname("web") == old, "the hostname is the old one"))
				for _, lb := range r.aws.Snapshot().NLBs {
					r.want(r.hostnameIs("web", lb.DNSName))
					r.must(errorIf(made[lb.Name].DNSName != lb.DNSName, "%s has been made since", lb.Name))
				}
			})
		}
	}
}

func TestARecordThatIsRolledBackLeavesThePublishedLoadBalancer(t *testing.T) {
	for name, c := range replacements {
		for moment, count := range map[time.Duration]int{5 * time.Minute: 2, 20 * time.Minute: 1} {
			simulateLife(t, fmt.Sprint(name, ", after ", moment), func(r *rig) {
				r.serve("web", c.was)
				r.editService("web", c.edit, replaces)
				r.sleep(30 * time.Second)
				saved := r.service("web")
				r.sleep(moment)
				hostname, unwritten := r.hostname("web"), r.writesNothing()
				r.whileDown("web", withRecordOf(saved))
				r.sleep(8 * time.Minute)
				r.want(unwritten, r.hostnameIs("web", hostname), r.loadBalancersAre(count))
				r.within(5*time.Minute, r.loadBalancersAre(1))
			})
		}
	}
}

func TestAStatusThatIsRolledBackGetsTheLoadBalancerThatIsLeft(t *testing.T) {
	simulateLife(t, "after a whole replacement", func(r *rig) {
		r.serve("web")
		saved := r.service("web")
		r.editService("web", asNLB, replaces)
		r.sleep(20 * time.Minute)
		hostname, unwritten := r.hostname("web"), r.writesNothing()
		r.whileDown("web", withStatusOf(saved))
		r.sleep(20 * time.Minute)
		r.want(unwritten, r.hostnameIs("web", hostname))
	})
}

func TestNoNameIsUsedTwice(t *testing.T) {
	simulateLife(t, "after a successor is given up, and after the type is changed and back", func(r *rig) {
		r.serve("web", replaces)
		r.editService("web", asNLB)
		r.sleep(30 * time.Second)
		r.editService("web", asClassic)
		r.sleep(5 * time.Minute)
		r.editService("web", asNLB)
		r.sleep(20 * time.Minute)
		r.editService("web", asClusterIP)
		r.within(10*time.Minute, r.loadBalancersAre(0))
		r.sleep(5 * time.Minute)
		r.editService("web", asLoadBalancer)
		r.within(5*time.Minute, r.loadBalancersAre(1))

		names := sets.New[string]()
		for _, input := range fake.Inputs[*elbv2.CreateLoadBalancerInput](r.aws.Writes()) {
			names.Insert(*input.Name)
		}
		r.must(errorIf(names.Len() != 3, "the NLBs were named %v", sets.List(names)))
	})
}

func asClusterIP(s *v1.Service) {
	s.Spec.Type, s.Status.LoadBalancer = v1.ServiceTypeClusterIP, v1.LoadBalancerStatus{}
}

func asLoadBalancer(s *v1.Service) { s.Spec.Type = v1.ServiceTypeLoadBalancer }

func TestTheControllerWritesNoAnnotation(t *testing.T) {
	simulateBothKinds(t, "and removes the old record once", func(r *rig, kind serviceEdit) {
		r.provide("web", kind, withOldRecord("tag:team"), crossZone)
		_, has := r.service("web").Annotations[oldRecordAnnotation]
		r.must(errorIf(has, "the old record is still there"))

		r.editService("web", withOldRecord("tag:team"))
		annotations := r.service("web").Annotations
		r.sleep(time.Hour)
		r.must(errorIf(!maps.Equal(r.service("web").Annotations, annotations), "the annotations have been edited"))
	})
}

// withEarlierSettings leaves the record as it is after the migration from a release that knew fewer settings.
func withEarlierSettings(s *v1.Service) {
	stored := meta.FindStatusCondition(s.Status.Conditions, record.Condition)
	stored.Message = regexp.MustCompile(`,"settingsVersion":\d+`).ReplaceAllString(stored.Message, "")
}
