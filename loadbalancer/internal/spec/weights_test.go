package spec

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func TestWeightsAsPeopleTypeThem(t *testing.T) {
	const clean = `{"type":"forward","forwardConfig":{"baseServiceWeight":9,"targetGroups":[{"serviceName":"canary",` +
		`"servicePort":80,"weight":1}]}}`
	canary := &v1.Service{Spec: v1.ServiceSpec{Ports: []v1.ServicePort{{Name: "http", Port: 80, NodePort: 31000}}}}
	canary.Name = "canary"
	parse := func(key, value string) *Spec {
		service := &v1.Service{Spec: v1.ServiceSpec{Ports: []v1.ServicePort{{Port: 80, NodePort: 30000}}}}
		service.Name, service.Annotations = "web", map[string]string{Prefix + "type": "nlb", weightsPrefix + key: value}
		return Parse(service, cloudconfig.Default().LoadBalancer,
			awsapi.Cluster{ID: "c"}).Among(Services{"canary": canary})
	}
	edited := func(from, to string) string { return strings.Replace(clean, from, to, 1) }
	for _, text := range []string{
		clean, "\n " + strings.ReplaceAll(clean, ",", ",\r\n\t") + "\n", edited(":80", `:"http"`), edited(":80",
			`:"80"`),
		edited(`"canary"`, `" canary"`), edited(`"forward"`, `"Forward"`), edited(`,"weight":1`, ""),
	} {
		got := parse("tcp-80", text)
		if others := got.OtherListeners(); len(got.Problems) > 0 || len(others) != 1 ||
			others[0].BackendPort != 31000 ||
			got.Listeners[0].Weights.Own != 9 || *got.WeightedBackends()[0].Weight != 1 {
			t.Errorf("%s: got %+v and %q", text, got.Listeners, got.Problems)
		}
	}
	for want, text := range map[string]string{
		`unknown field "wieght"`: edited(`"weight"`, `"wieght"`),
		"from 0 to 999":          edited(":9", ":1000"),
		"one above 0":            strings.NewReplacer(":9", ":0", ":1}", ":0}").Replace(clean),
		"unexpected EOF":         clean[:len(clean)-1],
		"one JSON object":        clean + clean,
		"is baseServiceWeight":   edited("canary", "web"),
		"it has http 80/TCP":     edited(":80", ":81"),
		"is listed twice": edited("}]",
			`},{"serviceName":"canary","servicePort":"http","weight":2}]`),
		"either targetGroupARN or serviceName": edited(`"serviceName":"canary",`, ""),
	} {
		if got := fmt.Sprint(parse("TCP-80", text).Problems); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
	if got := fmt.Sprint(parse("TLS-80", clean).Warnings); !strings.Contains(got, "the listeners are TCP-80") {
		t.Errorf("a key for no listener gives %s", got)
	}
}

func TestNewAnnotationsStayDormantOnAnEarlierReleasesNLB(t *testing.T) {
	service := &v1.Service{Spec: v1.ServiceSpec{Ports: []v1.ServicePort{{Port: 80, NodePort: 30000}}}}
	service.Annotations = map[string]string{
		Prefix + "type": "nlb", Prefix + "profile": "full",
		Prefix + "minimum-load-balancer-capacity": "CapacityUnits=3000",
		weightsPrefix + "TCP-80":                  `{"type":"forward","forwardConfig":{"baseServiceWeight":5}}`,
	}
	asked := Parse(service, cloudconfig.Default().LoadBalancer, awsapi.Cluster{ID: "c"})
	old := asked.WithDormant(func(setting Setting) bool { return setting.Since > 0 })
	if asked.CapacityUnits == nil || asked.Listeners[0].Weights == nil || old.CapacityUnits != nil ||
		old.Listeners[0].Weights != nil {
		t.Errorf("a new one gets %+v, and an old one %+v", asked, old)
	}
}
