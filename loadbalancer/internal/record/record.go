// Package record keeps, on the Service, the few facts that AWS cannot give back:
// which keys this controller set, so that it reverts those and no others.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	cloudprovider "k8s.io/cloud-provider"
)

// Annotation holds the record.
const Annotation = "cloud-provider-aws-elb/managed"

const version = 1

// Scope is a kind of key. These strings are stored: never change one.
type Scope string

// The scopes.
const (
	// Tag keys are the user's tags.
	Tag Scope = "tag"
	// TagDigest identifies the tags last applied, for when IAM does not allow reading them.
	TagDigest Scope = "tag-digest"
	// Attribute keys are load balancer attributes.
	Attribute Scope = "attribute"
	// Setting keys are values outside the attribute lists.
	Setting Scope = "setting"
	// Owned is a load balancer that this cluster has made, or has proved to be its own.
	Owned Scope = "owned"
	// Name is the load balancer's, if that is not the default one.
	Name Scope = "name"
	// Kind is the kind of load balancer that has been made, or is about to be.
	Kind Scope = "kind"
	// Dormant keys are the settings that an inherited load balancer goes without.
	Dormant Scope = "dormant"
	// DormantFor is the load balancer for which those have been worked out, even if there are none.
	DormantFor Scope = "dormant-for"
	// Predecessor keys are the scheme and target type of the load balancer that one is to replace.
	Predecessor Scope = "predecessor"
	// TargetGroup is one whose name would not prove whose it is, should it lose its listener.
	TargetGroup Scope = "target-group"
	// Uneditable is a target group whose health check AWS has refused to edit.
	Uneditable Scope = "uneditable"
)

// Class is the Setting of a load balancer that is served through one.
const Class = "class"

// TargetGroupAttribute is the scope of the attributes of a port's target group.
func TargetGroupAttribute(port int32) Scope {
	return Scope(fmt.Sprintf("target-group-attribute.%d", port))
}

// ListenerAttribute is the scope of the attributes of a port's listener.
func ListenerAttribute(port int32) Scope { return Scope(fmt.Sprintf("listener-attribute.%d", port)) }

// Certificate is the scope of the certificates, beyond the default one, of a port's listener.
func Certificate(port int32) Scope { return Scope(fmt.Sprintf("certificate.%d", port)) }

// Record is a set of scoped keys.
type Record sets.Set[string]

type header struct {
	Version int `json:"version"`
}

type stored struct {
	header
	Keys []string `json:"keys"`
}

// ErrNewerVersion is for a record that a later release wrote. Its keys may mean something else.
var ErrNewerVersion = errors.New("a later release wrote it")

// Read returns the Service's record, which is empty if it has none of its own.
func Read(service *v1.Service) (Record, error) {
	text := service.Annotations[Annotation]
	if text == "" {
		return Record{}, nil
	}
	var head header
	if json.Unmarshal([]byte(text), &head) == nil && head.Version > version {
		return Record{}, fmt.Errorf("annotation %s has version %d: %w", Annotation, head.Version, ErrNewerVersion)
	}
	var content stored
	if err := json.Unmarshal([]byte(text), &content); err != nil {
		return Record{}, fmt.Errorf("annotation %s: %w", Annotation, err)
	}
	if isCopied(content.Keys, service) {
		return Record{}, nil
	}
	return Record(sets.New(content.Keys...)), nil
}

// Encode returns the annotation's value, which is "" for an empty record.
func (r Record) Encode() string {
	if len(r) == 0 {
		return ""
	}
	text, _ := json.Marshal(stored{header{version}, sets.List(sets.Set[string](r))}) // Strings always marshal.
	return string(text)
}

// Add records keys.
func (r Record) Add(scope Scope, keys ...string) {
	for _, key := range keys {
		r[string(scope)+":"+key] = sets.Empty{}
	}
}

// Replace makes these the scope's only keys.
func (r Record) Replace(scope Scope, keys ...string) {
	maps.DeleteFunc(r, func(entry string, _ sets.Empty) bool { return strings.HasPrefix(entry, string(scope)+":") })
	r.Add(scope, keys...)
}

// Has reports whether the key is recorded.
func (r Record) Has(scope Scope, key string) bool {
	return sets.Set[string](r).Has(string(scope) + ":" + key)
}

// Keys returns the keys of one scope, in order.
func (r Record) Keys(scope Scope) []string {
	var keys []string
	for _, entry := range sets.List(sets.Set[string](r)) {
		if key, ok := strings.CutPrefix(entry, string(scope)+":"); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// Without returns a record with the keys of all other scopes.
func (r Record) Without(scopes ...Scope) Record {
	rest := r.Union(nil)
	for _, scope := range scopes {
		rest.Replace(scope)
	}
	return rest
}

// Union returns a record with the keys of both.
func (r Record) Union(other Record) Record {
	return Record(sets.Set[string](r).Union(sets.Set[string](other)))
}

// isCopied reports whether the keys are about another Service's load balancer, as after kubectl get -o yaml.
func isCopied(keys []string, service *v1.Service) bool {
	stem, _ := SplitName(cloudprovider.DefaultLoadBalancerName(service))
	return slices.ContainsFunc(keys, func(key string) bool {
		if strings.HasPrefix(key, generationPrefix) {
			_, key, _ = strings.Cut(key, "/")
		}
		return strings.HasPrefix(key, string(Owned)+":") && !strings.HasPrefix(path.Base(key), stem)
	})
}
