package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func weights(port, own int, others ...string) serviceEdit {
	return func(s *v1.Service) {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, fmt.Sprint("service.beta.kubernetes.io/actions.TCP-", port),
			fmt.Sprintf(
				`{"type": "forward", "forwardConfig": {"baseServiceWeight": %d, "targetGroups": [%s]}}`, own,
				strings.Join(others, ",")))
	}
}

func withoutWeights(s *v1.Service) {
	maps.DeleteFunc(s.Annotations, func(key, _ string) bool { return strings.Contains(key, "/actions.") })
}

func toService(name string, weight int) string {
	return fmt.Sprintf(`{"serviceName": %q, "servicePort": 80, "weight": %d}`, name, weight)
}

func toARN(arn string, weight int) string {
	return fmt.Sprintf(`{"targetGroupARN": %q, "weight": %d}`, arn, weight)
}

// groupsBehind returns a listener's by the name of their Service, or else their own, and their weights likewise.
func (r *rig) groupsBehind(service string, port int32) (map[string]fake.TargetGroup, map[string]int32) {
	groups, weights, all := map[string]fake.TargetGroup{}, map[string]int32{}, r.aws.Snapshot().TargetGroups
	for _, l := range r.nlb(service).Listeners {
		if len(l.Weights) == 0 {
			l.Weights = map[string]int32{l.TargetGroupARN: 1}
		}
		for arn, weight := range l.Weights {
			group := all[nlb.GroupName(arn)]
			other, _, _ := strings.Cut(group.Tags[spec.OtherServiceTag], ":")
			name := cmp.Or(other, strings.TrimPrefix(group.Tags["kubernetes.io/service-name"], namespace+"/"),
				group.Name)
			if l.Port == port && weight >= weights[name] {
				groups[name], weights[name] = group, weight
			}
		}
	}
	return groups, weights
}

func (r *rig) weightsAre(service string, port int32, want ...string) condition {
	slices.Sort(want)
	return func() error {
		var got []string
		_, weights := r.groupsBehind(service, port)
		for name, weight := range weights {
			got = append(got, fmt.Sprint(name, "=", weight))
		}
		slices.Sort(got)
		return errorIf(!slices.Equal(got, want), "port %d of %s has the weights %v, want %v", port, service, got, want)
	}
}

func (r *rig) backendHas(service string, port int32, backend string, names ...string) condition {
	return func() error {
		groups, _ := r.groupsBehind(service, port)
		return cmp.Or(errorIf(groups[backend].ARN == "", "%s has no group", backend),
			r.groupHas(groups[backend].ARN, names...)())
	}
}

// everyWeightIsServed requires a healthy target that a node rule admits, behind each group with a weight.
func (r *rig) everyWeightIsServed(service string) condition {
	return func() error {
		groups, weights := r.groupsBehind(service, 80)
		b, rules := r.balancer(service), r.aws.Rules(r.aws.NodeSecurityGroup)
		for name, group := range groups {
			one := b
			one.listeners = []listener{{targets: group.Targets}}
			if weights[name] > 0 && (!one.serves() || !b.reachesPort(rules, group.Targets[len(group.Targets)-1].Port)) {
				return fmt.Errorf("%s has the weight %d, and cannot serve", name, weights[name])
			}
		}
		return nil
	}
}

func TestWeightsMoveOnlyToHealthyTargets(t *testing.T) {
	for name, kind := range map[string]serviceEdit{
		"nodes": asNLB, "nodes by address": asNLBWithoutGroup, "pods": toPods, "a class": withClass,
		"pods by address": together(toPods, asNLBWithoutGroup),
	} {
		simulateLife(t, name, func(r *rig) {
			r.addPod(pod{name: "old", service: "web", node: "w1"})
			r.addPod(pod{name: "new", service: "canary", node: "w2", port: 9090})
			r.addService("canary", asBackend, ports(tcp(80, 31999)))
			r.serve("web", kind)
			release := r.always(r.everyWeightIsServed("web"))
			isSynced := r.conditionIs("web", syncedCondition, "Synced", "")

			r.editService("web", weights(80, 90, toService("canary", 10)))
			r.within(45*time.Second, r.weightsAre("web", 80, "web=1", "canary=0"))
			r.within(5*time.Minute, r.weightsAre("web", 80, "web=90", "canary=10"), isSynced)
			r.editService("web", weights(80, 0, toService("canary", 100)))
			r.within(time.Minute, r.weightsAre("web", 80, "web=0", "canary=100"), isSynced)

			r.editService("web", withoutWeights)
			r.within(time.Minute, r.weightsAre("web", 80, "web=1"))
			r.sleep(4 * time.Minute)
			r.want(r.targetGroupsAre(2))
			r.within(5*time.Minute, r.targetGroupsAre(1), isSynced)

			r.editService("web", weights(80, 1, toService("canary", 1)))
			r.within(5*time.Minute, r.weightsAre("web", 80, "web=1", "canary=1"))
			release()
		})
	}
}

func TestAWeightedBackend(t *testing.T) {
	simulate(t, "without a healthy target gets no weight", func(r *rig) {
		r.addPod(pod{name: "old", service: "web", node: "w1"})
		r.addService("canary", asBackend)
		r.provide("web", toPods, weights(80, 90, toService("canary", 10)))
		r.sleep(20 * time.Minute)
		r.want(r.weightsAre("web", 80, "web=90", "canary=0"), r.conditionIs("web", servingCondition, "Serving", ""),
			r.conditionIs("web", syncedCondition, "ShiftingWeights", "Service canary"))
		r.firstHealthCheckAfter(time.Minute)
		r.addPod(pod{name: "new", service: "canary", node: "w2", gate: ourGate})
		r.within(2*time.Second, r.backendHas("web", 80, "canary", "new"), r.gateIs("new", v1.ConditionFalse))
		r.within(3*time.Minute, r.gateIs("new", v1.ConditionTrue), r.weightsAre("web", 80, "web=90", "canary=10"))
		r.deletePod("new")
		r.within(time.Minute, r.conditionIs("web", servingCondition, "NoHealthyTarget", "port 80"))
	})
	simulate(t, "follows the node filter, and is no drift after a restart", func(r *rig) {
		r.addService("canary", asBackend)
		r.provide("web", asNLB, sessionAffinity(v1.ServiceAffinityClientIP), weights(80, 90, toService("canary", 10)))
		r.depart("w1", disrupted)
		r.within(2*time.Second, r.backendHas("web", 80, "canary", "w2"), r.backendHas("web", 80, "web", "w2"))
		r.must(errorIf(!r.nlb("web").Listeners[0].Sticky, "a sticky group is on a listener that is not"))
		release := r.nothingIsWritten()
		r.restart()
		r.sleep(30 * time.Minute)
		release()
		r.aws.EditNLB(r.nlb("web").Name,
			func(lb *fake.NLB) { lb.Listeners[0].Weights[lb.Listeners[0].TargetGroupARN] = 5 })
		r.within(20*time.Minute, r.weightsAre("web", 80, "web=90", "canary=10"))
	})
	simulate(t, "that is missing is named, and loses no target", func(r *rig) {
		r.addService("web", asNLB, weights(80, 1, toService("canary", 1)))
		r.within(time.Minute, r.conditionIs("web", syncedCondition, "Refused", `there is no Service "canary"`))
		r.sleep(20 * time.Minute)
		r.addService("canary", asBackend)
		r.within(30*time.Second, r.hasHostname("web"), r.weightsAre("web", 80, "web=1", "canary=1"))
		defer r.always(r.backendHas("web", 80, "canary", "w1", "w2"))()
		r.editService("canary", ports(tcp(81, 31081)))
		r.within(10*time.Second, r.conditionIs("web", syncedCondition, "Refused", "it has tcp-81 81/TCP"))
		r.deleteService("canary")
		r.within(10*time.Second, r.conditionIs("web", syncedCondition, "Refused", "there is no Service"))
		r.restart()
		r.sleep(20 * time.Minute)
	})
	simulate(t, "shares its NLB with others", func(r *rig) {
		for _, name := range []string{"shop", "api"} {
			r.addPod(pod{name: name, service: name, node: "w1"})
			r.addService(name, asBackend)
		}
		r.provide("web", toPods, twoPorts, weights(80, 0, toService("shop", 1)), weights(443, 0, toService("api", 1)))
		r.want(r.backendHas("web", 80, "shop", "shop"), r.backendHas("web", 443, "api", "api"),
			r.conditionIs("web", servingCondition, "Serving", ""), r.conditionIs("web", syncedCondition, "Synced", ""))
	})
	simulate(t, "that is named by its ARN outlives the Service, whatever its name", func(r *rig) {
		arn := r.addLooseGroup("k8s-default-web-0123456789", "instance", r.proof())
		stranger := r.aws.AddInstance(r.aws.Zones[0]).ID
		r.registerByHand(arn, stranger)
		defer r.always(r.groupHas(arn, stranger))()
		r.provide("web", asNLB, weights(80, 3, toARN(arn, 1)))
		r.within(3*time.Minute, r.weightsAre("web", 80, "web=3", "k8s-default-web-0123456789=1"))
		r.restart()
		r.deleteService("web")
		r.within(5*time.Minute, r.serviceIsGone("web"), r.targetGroupsAre(1))
	})
}
