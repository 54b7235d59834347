package commands

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	v1 "k8s.io/api/core/v1"
)

const (
	webYAML = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  type: LoadBalancer\n" +
		"  ports:\n  - port: 80\n"
	webJSON = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, ` +
		`"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}`
)

func read(source io.Reader) ([]*v1.Service, error) {
	found, err := readManifests([]string{"-"}, source)
	if err != nil {
		return nil, err
	}
	return found.services, found.inNamespace("shop")
}

func TestManifestsAsPeopleKeepThem(t *testing.T) {
	for name, text := range map[string]string{
		"YAML":            webYAML,
		"JSON":            webJSON,
		"from Windows":    "\ufeff" + strings.ReplaceAll("---\n"+webYAML+"---\n", "\n", "\r\n"),
		"empty documents": "# chart\n---\n---\n# nothing\n--- # web\n" + webYAML + "...\n---\n",
		"other kinds": "kind: ConfigMap\nitems: 3\n---\n" + webYAML +
			"---\napiVersion: serving.knative.dev/v1\nkind: Service\nspec: {template: {}}\n",
		"List": `{"kind": "List", "items": [{"kind": "Secret"}, ` + webJSON + `]}`,
		"ServiceList": `{"kind": "ServiceList", "items": [` +
			strings.Replace(webJSON, `"kind": "Service", `, "", 1) + `]}`,
		"one JSON after another":   `{"kind": "Secret"}` + "\n" + webJSON,
		"JSON among YAML":          webJSON + "\n---\nkind: Secret\n",
		"a repeat in another kind": "kind: Secret\ndata: {a: b, a: c}\n---\n" + webYAML,
		"a merge":                  strings.Replace(webYAML, "  type: LoadBalancer", "  <<: {type: LoadBalancer}", 1),
		"a List inside of a List":  `{"kind": "List", "items": [{"kind": "List", "items": [` + webJSON + `]}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			services, err := read(strings.NewReader(text))
			if err != nil || len(services) != 1 {
				t.Fatalf("got %d Services and %v", len(services), err)
			}
			if got := services[0].Namespace + "/" + services[0].Name; got != "shop/web" {
				t.Errorf("got %s", got)
			}
			want := v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}}
			if diff := cmp.Diff(want, services[0].Spec); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBadManifestsNameTheCause(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(webYAML)
	edit := func(old, changed string) string { return strings.Replace(webYAML, old, changed, 1) }
	for want, text := range map[string]string{

		"document 2: not a Kubernetes":  webYAML + "---\nreplicas: 3\n",
		"item 1: not a Kubernetes":      `{"kind": "List", "items": [3]}`,
		"items is not a list":           `{"kind": "List", "items": 3}`,
		"must be spelt Service":         edit("Service", "SERVICE"),
		`kind "Service " is not spelt`:  edit("Service", `"Service "`),
		`kind "list" is not spelt`:      `{"kind": "list", "items": []}`,
		"spec.ports.port of type int32": edit("80", `"80"`),
		`unknown field "spec.prots"`:    edit("ports", "prots"),
		"annotations of type string; text needs quotes": edit("name: web",
			"name: web\n  annotations: {a: true}"),
		"no metadata.name":                                 edit("name: web", "namespace: web"),
		`metadata.name "Wéb" must be`:                      edit("web", "Wéb"),
		`metadata.namespace "my shop" must be`:             edit("name: web", "name: web\n  namespace: my shop"),
		`spec.type "Loadbalancer"`:                         edit("LoadBalancer", "Loadbalancer"),
		`externalTrafficPolicy "local"`:                    webYAML + "  externalTrafficPolicy: local\n",
		"two Services shop/web":                            webYAML + "---\n" + webYAML,
		`document 1, line 9: key "apiVersion" already set`: webYAML + "apiVersion: v1\nkind: Secret\n",
		"or add the --- that is missing":                   webYAML + edit("web", "api"),
		`document 2, line 9: key "type" already set`:       "kind: Secret\n---\n" + webYAML + "  type: NodePort\n",
		`line 7: key "internal" already set`: edit("name: web",
			"name: web\n  annotations:\n    internal: 'true'\n    \"internal\": 'false'"),
		`line 3: key "kind" already set`: "kind: List\nitems: [" + webJSON + "]\nkind: List\nitems: []\n",
		`line 5: key "spec" already set`: "kind: List\nitems:\n- kind: Service\n" +
			"  spec: {type: LoadBalancer}\n  spec: {}\n",
		`line 4: key "kind" already set`: "kind: List\nitems:\n- kind: Service\n  kind: Secret\n",
		`line 4: key "port" already set`: "kind: ServiceList\nitems:\n- spec: {ports: [{port: 80,\n    port: 81}]}\n",
		"not YAML or JSON in UTF-8":      utf16,
		"limit of 4 Lists": strings.Repeat(`{"kind": "List", "items": [`, 5) +
			webJSON + strings.Repeat("]}", 5),
		"exceeded max depth": "kind: Secret\ndata: " + strings.Repeat("[", 10001),
		"excessive aliasing": aliasBomb(),
		`duplicate field "spec.type"`: `{"kind": "Secret"}` +
			strings.Replace(webJSON, `"type"`, `"type": "NodePort", "type"`, 1),
		"line 4":                      edit("  name", "\tname"),
		"larger than the limit of 32": strings.Repeat("#"+strings.Repeat(" ", 1022)+"\n", maxManifestBytes>>10+1),
	} {
		if _, err := read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

// aliasBomb is a few lines that stand for a thousand million values.
func aliasBomb() string {
	text := "kind: Secret\na0: &a0 [x]\n"
	for level := range 9 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", level+1, strings.Repeat(fmt.Sprintf("*a%d,", level), 10))
	}
	return text
}
