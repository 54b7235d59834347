// Package record is what the controller notes about a Service, in the Service's status.
// It holds only hints: AWS says whose a resource is, and the hostname says which load balancer is published.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
)

// Condition is the type of the condition whose message is the record. The roles edit and admin cannot write there.
const Condition = "LoadBalancerRecord"

const version = 2

// MaxSize is in bytes. A condition takes 32 KiB, and the rest is room for what is added after a write to AWS.
const MaxSize = 28 << 10

// Record is shared: never modify one. Its JSON is stored: never change a name in it.
type Record struct {
	Version int `json:"version"`
	// ServiceUID tells a record from one that was restored from a backup of another Service.
	ServiceUID types.UID `json:"serviceUID"`
	// LastOrdinal is the latest that a load balancer of the Service has had.
	LastOrdinal Ordinal           `json:"lastOrdinal,omitzero"`
	Roles       Roles             `json:"roles"`
	Hints       map[Ordinal]Hints `json:"hints,omitempty"`
	// WasTypeLoadBalancer is noted of a Service from the AWS Load Balancer Controller, which serves other types too.
	WasTypeLoadBalancer bool `json:"wasTypeLoadBalancer,omitzero"`
}

// New returns the record of a Service that has never had a load balancer.
func New(service types.UID) Record {
	return Record{Version: version, ServiceUID: service, Roles: Roles{0: {Stage: Active}}}
}

// ErrNewerVersion is for a record that a later release wrote. Its fields may mean something else.
var ErrNewerVersion = errors.New("a later release wrote it")

// Stored returns the text of the record in a Service's status, or "".
func Stored(service *v1.Service) string {
	if condition := meta.FindStatusCondition(service.Status.Conditions, Condition); condition != nil {
		return condition.Message
	}
	return ""
}

// Read returns the Service's record. With an error, that is a new one.
func Read(service *v1.Service) (Record, error) {
	if Stored(service) == "" {
		return migrate(service)
	}
	return ReadStatus(service)
}

// ReadStatus is Read without the migration of an annotation.
func ReadStatus(service *v1.Service) (Record, error) {
	text := Stored(service)
	if text == "" {
		return New(service.UID), nil
	}
	var header struct{ Version int }
	if json.Unmarshal([]byte(text), &header) == nil && header.Version > version {
		return New(service.UID), fmt.Errorf("condition %s has version %d: %w",
			Condition, header.Version, ErrNewerVersion)
	}
	var stored Record
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return New(service.UID), fmt.Errorf("condition %s: %w", Condition, err)
	}
	if stored.ServiceUID != service.UID {
		return New(service.UID), nil
	}
	if !stored.Roles.areValid() {
		return New(service.UID), fmt.Errorf("condition %s does not name one active load balancer", Condition)
	}
	return stored, nil
}

// Encode returns the condition's message, which is "" if there is nothing to note.
func (r Record) Encode() string {
	if r.LastOrdinal == 0 && len(r.Hints) == 0 && len(r.Roles) == 1 && !r.WasTypeLoadBalancer {
		return ""
	}
	text, _ := json.Marshal(r) // All of its types marshal.
	return string(text)
}

// CheckSize returns why the record does not fit in a condition, or nil.
func (r Record) CheckSize() error {
	if size := len(r.Encode()); size > MaxSize {
		return fmt.Errorf("noting the Service's tags, attributes and certificates takes %d bytes, "+
			"over the limit of %d; use fewer, or change them in several edits", size, MaxSize)
	}
	return nil
}

// WithHints returns the record with other hints for one load balancer.
func (r Record) WithHints(ordinal Ordinal, hints Hints) Record {
	all := map[Ordinal]Hints{}
	maps.Copy(all, r.Hints)
	all[ordinal] = hints
	maps.DeleteFunc(all, func(_ Ordinal, hints Hints) bool { return hints.IsEmpty() })
	r.Hints = all
	return r
}

// WithRoles returns the record with these roles, and with the hints of no other load balancer.
func (r Record) WithRoles(roles Roles) Record {
	r.Roles, r.Hints = roles, maps.Clone(r.Hints)
	maps.DeleteFunc(r.Hints, func(ordinal Ordinal, _ Hints) bool { return !roles.Has(ordinal) })
	for ordinal := range roles {
		r.LastOrdinal = max(r.LastOrdinal, ordinal)
	}
	return r
}

// NextOrdinal returns one that no load balancer of the Service has had.
// After 65,535 of them, it is the first that none has now.
func (r Record) NextOrdinal() Ordinal {
	next := r.LastOrdinal + 1
	for r.Roles.Has(next) {
		next++
	}
	return next
}

// AfterDeletion returns the record of a Service whose load balancers are all gone.
func (r Record) AfterDeletion() Record {
	if r.LastOrdinal == 0 {
		r.Roles, r.Hints = New(r.ServiceUID).Roles, nil
		return r
	}
	return r.WithRoles(Roles{r.NextOrdinal(): {Stage: Active}})
}
