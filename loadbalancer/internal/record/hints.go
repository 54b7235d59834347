package record

import (
	"cmp"
	"reflect"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Hints is what is noted of one load balancer. Losing it costs calls, or leaves a dropped setting as it is in AWS.
type Hints struct {
	// ClusterID is that of the cluster that last configured it.
	ClusterID string `json:"clusterID,omitzero"`
	// Name is empty for the default one.
	Name string `json:"name,omitzero"`
	// Kinds are those that it has been made as, or is about to be.
	Kinds Set[string] `json:"kinds,omitempty"`
	// Classed says that it is served through a class.
	Classed bool `json:"classed,omitzero"`

	// These keys are the ones that the controller has set, and so reverts when the Service drops them.
	Tags                  Set[string]  `json:"tags,omitempty"`
	Attributes            Set[string]  `json:"attributes,omitempty"`
	Settings              Set[Setting] `json:"settings,omitempty"`
	TargetGroupAttributes ByPort       `json:"targetGroupAttributes,omitempty"`
	ListenerAttributes    ByPort       `json:"listenerAttributes,omitempty"`
	// Certificates are those beyond a listener's default one.
	Certificates ByPort `json:"certificates,omitempty"`
	// TagDigests identify the tags last applied, for when IAM does not allow reading them.
	TagDigests Set[string] `json:"tagDigests,omitempty"`

	// Dormant are the settings that it goes without. KnowsDormant says that they have been worked out.
	Dormant      Set[string] `json:"dormant,omitempty"`
	KnowsDormant bool        `json:"knowsDormant,omitzero"`
	// SettingsVersion says which settings were known then. Later ones are dormant too.
	SettingsVersion int `json:"settingsVersion,omitzero"`
	// Defaults are those that held when the Service got its first load balancer.
	Defaults Defaults `json:"defaults,omitzero"`
	// SwitchedAt is when a listener has last left a target group of another type or Service.
	SwitchedAt time.Time `json:"switchedAt,omitzero"`
	// These are when a subnet was last added and removed, while that may still be under way.
	SubnetAddedAt   time.Time `json:"subnetAddedAt,omitzero"`
	SubnetRemovedAt time.Time `json:"subnetRemovedAt,omitzero"`
	// Predecessor is set until a successor has been made.
	Predecessor *Predecessor `json:"predecessor,omitzero"`

	// EditedGroups are the target groups that have changed since they were named.
	EditedGroups ByPort `json:"editedGroups,omitempty"`
	// MovedListeners are the ports of a replaced Classic whose listener has been deleted to be made again.
	MovedListeners Set[int32] `json:"movedListeners,omitempty"`
	// UneditableGroups are those whose health check AWS has refused to edit.
	UneditableGroups Set[string] `json:"uneditableGroups,omitempty"`
	Created          Created     `json:"created,omitzero"`
}

// Setting names a value outside the attribute lists. These strings are stored: never change one.
type Setting string

// The settings.
const (
	AddressType        Setting = "address-type"
	ALPN               Setting = "alpn"
	Capacity           Setting = "capacity"
	ConnectionDraining Setting = "connection-draining"
	DrainingTimeout    Setting = "draining-timeout"
	EmitInterval       Setting = "emit-interval"
	HealthTimeout      Setting = "health-timeout"
	PrivateLink        Setting = "private-link"
	SuccessCodes       Setting = "success-codes"
	TLSPolicy          Setting = "tls-policy"
	// Weights marks an NLB that may have weighted listeners, or target groups for other Services.
	Weights Setting = "weights"
	// BackendGroup marks a load balancer that must see to that group when it leaves it.
	BackendGroup Setting = "backend-group"
	// NodeRules marks an NLB with an operator's groups that lives on node rules of ours.
	NodeRules Setting = "node-rules"
)

// Defaults is what a Service gets that names no kind or scheme. The zero value is a public Classic.
type Defaults struct {
	NLB      bool `json:"nlb,omitzero"`
	Internal bool `json:"internal,omitzero"`
}

// KnowsDefaults reports whether the load balancer, or one that it replaces, has been configured.
func (h Hints) KnowsDefaults() bool { return h.ClusterID != "" || h.Predecessor != nil }

// Predecessor is the load balancer that one replaces. The new one takes after it in what the Service leaves unsaid.
type Predecessor struct {
	Internal bool `json:"internal,omitzero"`
	Pods     bool `json:"pods,omitzero"`
}

// TargetType returns that of the load balancer.
func (p Predecessor) TargetType() traffic.TargetType {
	if p.Pods {
		return traffic.IP
	}
	return traffic.Instance
}

// Created names the new resources that AWS may not list yet. A deletion waits for them.
type Created struct {
	// Until is when AWS can be counted on to list them.
	Until          time.Time   `json:"until"`
	LoadBalancers  Set[string] `json:"loadBalancers,omitempty"`
	TargetGroups   Set[string] `json:"targetGroups,omitempty"`
	SecurityGroups Set[string] `json:"securityGroups,omitempty"`
}

// ListingDelay is twice what AWS tells callers to allow.
const ListingDelay = 10 * time.Minute

// Names returns those of all kinds.
func (c Created) Names() Set[string] {
	return c.LoadBalancers.Union(c.TargetGroups).Union(c.SecurityGroups)
}

// At returns those that AWS may still not list at that time. An end that is too far off was never ours.
func (c Created) At(now time.Time) Created {
	if left := c.Until.Sub(now); left <= 0 || left > 2*ListingDelay || len(c.Names()) == 0 {
		return Created{}
	}
	return c
}

// IsEmpty reports whether nothing is noted.
func (h Hints) IsEmpty() bool { return reflect.ValueOf(h).IsZero() }

// Union returns the keys of both. Of single values, it takes the other's where that has one.
func (h Hints) Union(other Hints) Hints {
	if !other.Created.Until.IsZero() {
		h.Created = other.Created
	}
	return Hints{
		ClusterID:             cmp.Or(other.ClusterID, h.ClusterID),
		Name:                  cmp.Or(other.Name, h.Name),
		Kinds:                 h.Kinds.Union(other.Kinds),
		Classed:               h.Classed || other.Classed,
		Tags:                  h.Tags.Union(other.Tags),
		Attributes:            h.Attributes.Union(other.Attributes),
		Settings:              h.Settings.Union(other.Settings),
		TargetGroupAttributes: h.TargetGroupAttributes.Union(other.TargetGroupAttributes),
		ListenerAttributes:    h.ListenerAttributes.Union(other.ListenerAttributes),
		Certificates:          h.Certificates.Union(other.Certificates),
		TagDigests:            h.TagDigests.Union(other.TagDigests),
		Dormant:               h.Dormant.Union(other.Dormant),
		KnowsDormant:          h.KnowsDormant || other.KnowsDormant,
		SettingsVersion:       max(h.SettingsVersion, other.SettingsVersion),
		Defaults:              cmp.Or(other.Defaults, h.Defaults),
		SwitchedAt:            cmp.Or(other.SwitchedAt, h.SwitchedAt),
		SubnetAddedAt:         cmp.Or(other.SubnetAddedAt, h.SubnetAddedAt),
		SubnetRemovedAt:       cmp.Or(other.SubnetRemovedAt, h.SubnetRemovedAt),
		Predecessor:           cmp.Or(other.Predecessor, h.Predecessor),
		EditedGroups:          h.EditedGroups.Union(other.EditedGroups),
		MovedListeners:        h.MovedListeners.Union(other.MovedListeners),
		UneditableGroups:      h.UneditableGroups.Union(other.UneditableGroups),
		Created:               h.Created,
	}
}

// MayHaveCarriedBackend is also true in a deletion whose hints are lost: nothing else would tell.
func (h Hints) MayHaveCarriedBackend(inDeletion bool) bool {
	return h.Settings.Has(BackendGroup) || (inDeletion && h.ClusterID == "")
}
