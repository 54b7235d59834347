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
		migrated = migrated.WithHints(ordinal, m.hints[ordinal])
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
		hints.Kinds.Add(value)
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
		hints.Tags.Add(value)
	case "tag-digest":
		hints.TagDigests.Add(value)
	case "attribute":
		hints.Attributes.Add(value)
	case "target-group-attribute":
		hints.TargetGroupAttributes.Add(int32(port), value)
	case "listener-attribute":
		hints.ListenerAttributes.Add(int32(port), value)
	case "certificate":
		hints.Certificates.Add(int32(port), value)
	case "dormant":
		hints.Dormant.Add(value)
	case "source-group":
		// It told only that the load balancer was not the incumbent's.
		hints.Kinds.Add("Classic")
	case "setting":
		// The tags of security groups tell which were adopted.
		if value == "class" {
			hints.Classed = true
		} else if value != "adopted-groups" {
			hints.Settings.Add(Setting(value))
		}
	}
}

func readResource(hints *Hints, scope, value string) {
	name, _, _ := strings.Cut(value, "=")
	switch scope {
	case "target-group":
		// Its port was not noted.
		hints.EditedGroups.Add(0, value)
	case "uneditable":
		hints.UneditableGroups.Add(value)
	case "new-classic", "new-nlb":
		hints.Created.LoadBalancers.Add(name)
	case "new-target-group":
		hints.Created.TargetGroups.Add(name)
	case "new-security-group":
		hints.Created.SecurityGroups.Add(name)
	case "new-until":
		hints.Created.Until, _ = time.Parse(time.RFC3339, value) // Without it, nothing is waited for.
	}
}
