package record

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Annotation held version 1 of the record. Anyone who may edit the Service may have written it.
const Annotation = "cloud-provider-aws-elb/managed"

// maxAnnotationKeys is more than version 1 could hold within Kubernetes's limit on annotations.
const maxAnnotationKeys = 5000

// migrate reads the annotation, whose keys are [generation.ORDINAL/]SCOPE:VALUE.
func migrate(service *v1.Service) (Record, error) {
	none, text := New(service.UID), service.Annotations[Annotation]
	if text == "" {
		return none, nil
	}
	var old struct {
		Version int
		Keys    []string
	}
	if err := json.Unmarshal([]byte(text), &old); err != nil {
		return none, fmt.Errorf("annotation %s: %w", Annotation, err)
	}
	if old.Version != 1 || len(old.Keys) > maxAnnotationKeys {
		return none, fmt.Errorf("annotation %s is not one that a release has written", Annotation)
	}
	m := migration{service: service, roles: Roles{}, hints: map[Ordinal]Hints{}}
	for _, key := range old.Keys {
		m.read(key)
	}
	if m.isCopy {
		return none, nil
	}
	if !m.roles.areValid() || len(m.roles) > MaxLoadBalancers {
		m.roles = none.Roles
	}
	migrated := none.WithRoles(m.roles)
	for ordinal := range m.roles {
		migrated = migrated.WithHints(ordinal, m.hints[ordinal].sorted())
	}
	if err := migrated.CheckSize(); err != nil {
		return none, fmt.Errorf("annotation %s: %w", Annotation, err)
	}
	return migrated, nil
}

type migration struct {
	service *v1.Service
	roles   Roles
	hints   map[Ordinal]Hints
	// isCopy says that the keys are about another Service's load balancer, as after kubectl get -o yaml.
	isCopy bool
}

func (m *migration) read(key string) {
	var ordinal uint64
	if rest, isLater := strings.CutPrefix(key, "generation."); isLater {
		number, ownKey, _ := strings.Cut(rest, "/")
		var err error
		if ordinal, err = strconv.ParseUint(number, 10, 16); err != nil {
			return
		}
		key = ownKey
	}
	scope, value, _ := strings.Cut(key, ":")
	if scope == "lineage" {
		m.readRole(value)
		return
	}
	hints := m.hints[Ordinal(ordinal)]
	m.readIdentity(&hints, Ordinal(ordinal), scope, value)
	readSetting(&hints, scope, value)
	readResource(&hints, scope, value)
	m.hints[Ordinal(ordinal)] = hints
}

// readRole takes ORDINAL=STAGE[@TIME].
func (m *migration) readRole(value string) {
	number, role, _ := strings.Cut(value, "=")
	stage, since, _ := strings.Cut(role, "@")
	if ordinal, err := strconv.ParseUint(number, 10, 16); err == nil {
		at, _ := time.Parse(time.RFC3339, since) // Most have no time.
		m.roles[Ordinal(ordinal)] = Role{Stage(stage), at}
	}
}

func (m *migration) readIdentity(hints *Hints, ordinal Ordinal, scope, value string) {
	switch scope {
	case "owned":
		cut := strings.LastIndex(value, "/")
		_, isOwn := OrdinalOf(m.service.UID, value[cut+1:])
		m.isCopy = m.isCopy || !isOwn
		hints.ClusterID = value[:max(cut, 0)]
	case "name":
		// Only the status vouches for a name. Any other load balancer is found by its tags.
		if strings.EqualFold(value, nameIn(Hostname(m.service))) {
			hints.Name = value
		}
	case "kind":
		hints.Kinds = append(hints.Kinds, value)
	case "dormant-for":
		hints.KnowsDormant = hints.KnowsDormant || value == DefaultName(m.service.UID, ordinal)
	case "predecessor":
		if hints.Predecessor == nil {
			hints.Predecessor = &Predecessor{}
		}
		hints.Predecessor.Internal = hints.Predecessor.Internal || value == "internal"
		hints.Predecessor.Pods = hints.Predecessor.Pods || value == "ip"
	}
}

func readSetting(hints *Hints, scope, value string) {
	scope, number, _ := strings.Cut(scope, ".")
	port, _ := strconv.ParseUint(number, 10, 16) // Most scopes have none.
	switch scope {
	case "tag":
		hints.Tags = append(hints.Tags, value)
	case "tag-digest":
		hints.TagDigests = append(hints.TagDigests, value)
	case "attribute":
		hints.Attributes = append(hints.Attributes, value)
	case "target-group-attribute":
		appendPort(&hints.TargetGroupAttributes, value, int32(port))
	case "listener-attribute":
		appendPort(&hints.ListenerAttributes, value, int32(port))
	case "certificate":
		appendPort(&hints.Certificates, value, int32(port))
	case "dormant":
		hints.Dormant = append(hints.Dormant, value)
	case "source-group":
		// It told only that the load balancer was not the incumbent's.
		hints.Kinds = append(hints.Kinds, "Classic")
	case "setting":
		// The tags of security groups tell which were adopted.
		if value == "class" {
			hints.Classed = true
		} else if value != "adopted-groups" {
			hints.Settings = append(hints.Settings, Setting(value))
		}
	}
}

func readResource(hints *Hints, scope, value string) {
	name, _, _ := strings.Cut(value, "=")
	switch scope {
	case "target-group":
		// Its port was not noted.
		appendPort(&hints.EditedGroups, value, 0)
	case "uneditable":
		hints.UneditableGroups = append(hints.UneditableGroups, value)
	case "new-classic", "new-nlb":
		hints.Created.LoadBalancers = append(hints.Created.LoadBalancers, name)
	case "new-target-group":
		hints.Created.TargetGroups = append(hints.Created.TargetGroups, name)
	case "new-security-group":
		hints.Created.SecurityGroups = append(hints.Created.SecurityGroups, name)
	case "new-until":
		hints.Created.Until, _ = time.Parse(time.RFC3339, value) // Without it, nothing is waited for.
	}
}

// appendPort leaves the order to sorted. Adding each key in order would let a long annotation take seconds.
func appendPort(keys *ByPort, key string, port int32) {
	if *keys == nil {
		*keys = ByPort{}
	}
	(*keys)[key] = append((*keys)[key], port)
}

func (h Hints) sorted() Hints {
	for _, keys := range []ByPort{h.TargetGroupAttributes, h.ListenerAttributes, h.Certificates, h.EditedGroups} {
		for key, ports := range keys {
			keys[key] = ports.Union(nil)
		}
	}
	for _, names := range []*Set[string]{&h.Created.LoadBalancers, &h.Created.TargetGroups, &h.Created.SecurityGroups} {
		names.Add()
	}
	return h.Union(Hints{})
}

// MentionsFrameworksLoadBalancer reports whether an annotation that is yet to be migrated tells of one.
// It is for code that looks at every Service, and so must not parse what any of them may hold.
func MentionsFrameworksLoadBalancer(service *v1.Service) bool {
	stem := NameStem(service.UID)
	text := service.Annotations[Annotation]
	return Stored(service) == "" && strings.Contains(text, stem) && !strings.Contains(text, `setting:class"`)
}
