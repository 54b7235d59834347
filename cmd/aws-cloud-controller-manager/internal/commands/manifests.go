package commands

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	strictyaml "sigs.k8s.io/yaml"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

const (
	maxManifestBytes = 32 << 20
	maxListDepth     = 4
	nameRule         = "must be at most 63 of a-z, 0-9 and -, with no - at either end"
)

var (
	wellFormedKind = regexp.MustCompile(`^[A-Z][A-Za-z0-9-]*$`)
	serviceKind    = regexp.MustCompile(`kind["']?\s*:\s*["']?(Service(List)?|TargetGroupBinding)\b`)
)

// manifests are the objects in some files that concern load balancers.
type manifests struct {
	services []*v1.Service
	bindings []*inspect.Binding
}

func readManifests(paths []string, stdin io.Reader) (found manifests, err error) {
	for _, path := range paths {
		if err := eachManifestFile(path, stdin,
			func(_ string, text []byte) error { return found.read(text) }); err != nil {
			return manifests{}, err
		}
	}
	return found, nil
}

func (m *manifests) read(text []byte) error {
	if err := refuseRepeatedKeys(text); err != nil {
		return err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for number := 1; ; number++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("document %d is not YAML or JSON in UTF-8: %w", number, err)
		}
		if err := m.add(document, "", 0); err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// refuseRepeatedKeys finds keys that would silently replace a Service or a part of one, as the Kubernetes decoder
// keeps the last. Charts repeat keys in other kinds, which do not matter here. Other faults are that decoder's to word.
func refuseRepeatedKeys(text []byte) error {
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if err != nil {
			return nil //nolint:nilerr // It is the end, or a fault of syntax.
		}
		if !serviceKind.Match(document) {
			continue
		}
		_, err = strictyaml.YAMLToJSONStrict(document)
		if repeats, found := errors.AsType[*goyaml.TypeError](err); found {
			return fmt.Errorf("document %d, %s; keep one, or add the --- that is missing", number, repeats.Errors[0])
		}
	}
}

// add takes a document's object, or those of its list. A ServiceList's items need not name their kind.
func (m *manifests) add(document json.RawMessage, impliedKind string, depth int) error {
	if len(document) == 0 || string(document) == "null" {
		return nil
	}
	var head struct {
		metav1.TypeMeta
		Items json.RawMessage `json:"items"`
	}
	if strictjson.UnmarshalCaseSensitivePreserveInts(document, &head) != nil || cmp.Or(head.Kind, impliedKind) == "" {
		return errors.New("not a Kubernetes object: it has no kind")
	}
	switch kind := cmp.Or(head.Kind, impliedKind); {
	// Skipping it as another kind could hide a Service.
	case !wellFormedKind.MatchString(kind):
		return fmt.Errorf("kind %q is not spelt as kinds are, such as Service or List", kind)
	case strings.EqualFold(kind, "List") || kind == "ServiceList":
		if depth == maxListDepth {
			return fmt.Errorf("more than the limit of %d Lists are inside each other", maxListDepth)
		}
		var items []json.RawMessage
		if err := json.Unmarshal(head.Items, &items); err != nil && len(head.Items) > 0 {
			return errors.New("items is not a list")
		}
		for i, item := range items {
			if err := m.add(item, kind[:len(kind)-len("List")], depth+1); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	case kind == "TargetGroupBinding":
		return m.addBinding(document)
	// Other API groups have kinds called Service too.
	case !strings.EqualFold(kind, "Service") || strings.Contains(head.APIVersion, "/"):
		return nil
	case kind != "Service":
		return fmt.Errorf("kind %q must be spelt Service", kind)
	}
	service, err := decodeService(document)
	if err == nil {
		m.services = append(m.services, service)
	}
	return err
}

func (m *manifests) addBinding(document json.RawMessage) error {
	object := &inspect.Binding{}
	unknown, err := strictjson.UnmarshalStrict(document, object)
	if err := cmp.Or(err, errors.Join(unknown...)); err != nil {
		return err
	}
	if object.Name == "" {
		return errors.New("a TargetGroupBinding has no metadata.name")
	}
	m.bindings = append(m.bindings, object)
	return nil
}

// decodeService refuses what the API server would, as a preview of it would mislead.
func decodeService(document json.RawMessage) (*v1.Service, error) {
	service := &v1.Service{}
	unknown, err := strictjson.UnmarshalStrict(document, service)
	if err != nil {
		return nil, fmt.Errorf("%w; text needs quotes if it looks like a number or true, and numbers take none", err)
	}
	if err := errors.Join(unknown...); err != nil {
		return nil, err
	}
	switch {
	case service.Name == "":
		return nil, errors.New("a Service has no metadata.name")
	case len(validation.IsDNS1123Label(service.Name)) > 0:
		return nil, fmt.Errorf("metadata.name %q %s", service.Name, nameRule)
	case service.Namespace != "" && len(validation.IsDNS1123Label(service.Namespace)) > 0:
		return nil, fmt.Errorf("metadata.namespace %q %s", service.Namespace, nameRule)
	case !sets.New("", v1.ServiceTypeClusterIP, v1.ServiceTypeNodePort, v1.ServiceTypeLoadBalancer,
		v1.ServiceTypeExternalName).Has(service.Spec.Type):
		return nil, fmt.Errorf("spec.type %q is none of ClusterIP, NodePort, LoadBalancer and ExternalName",
			service.Spec.Type)
	case !sets.New("", v1.ServiceExternalTrafficPolicyCluster, v1.ServiceExternalTrafficPolicyLocal).
		Has(service.Spec.ExternalTrafficPolicy):
		return nil, fmt.Errorf("spec.externalTrafficPolicy %q is neither Cluster nor Local",
			service.Spec.ExternalTrafficPolicy)
	}
	return service, nil
}

// inNamespace gives the namespace to the objects that name none.
func (m manifests) inNamespace(namespace string) error {
	for _, object := range m.bindings {
		object.Namespace = cmp.Or(object.Namespace, namespace)
	}
	seen := sets.New[string]()
	for _, service := range m.services {
		service.Namespace = cmp.Or(service.Namespace, namespace)
		key := service.Namespace + "/" + service.Name
		if seen.Has(key) {
			return fmt.Errorf("the manifests have two Services %s", key)
		}
		seen.Insert(key)
	}
	return nil
}
