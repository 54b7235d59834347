// Package event holds what is said to a Service's owner.
package event

// Reason is that of an event on a Service. Users match on these values: never change one.
type Reason string

// About the Service's settings.
const (
	UnknownAnnotation Reason = "UnknownAnnotation"
	IgnoredSetting    Reason = "IgnoredSetting"
	DoubtfulSetting   Reason = "DoubtfulSetting"
	Unsupported       Reason = "UnsupportedSetting"
	EditRefused       Reason = "EditRefused"
	PermissionMissing Reason = "PermissionMissing"
	BindingRefused    Reason = "BindingNotApplied"
)

// About its nodes.
const (
	TargetsChanged     Reason = "TargetsChanged"
	TargetsNotUpdated  Reason = "TargetsNotUpdated"
	NoTargets          Reason = "NoTargets"
	LastResortTargets  Reason = "LastResortTargets"
	ZoneNotEnabled     Reason = "ZoneNotEnabled"
	EndpointsUnreached Reason = "EndpointsNotOnTargets"
	OverQuota          Reason = "OverQuota"
	TargetRejected     Reason = "TargetRejected"
	NodeNotInCluster   Reason = "NodeNotInCluster"
	AmbiguousGroups    Reason = "AmbiguousSecurityGroups"
)

// About its resources in AWS.
const (
	DriftCheckFailed Reason = "DriftCheckFailed"
	DriftDetected    Reason = "DriftDetected"
	DriftRepaired    Reason = "DriftRepaired"
	CleanupBlocked   Reason = "CleanupBlocked"
	NotRestored      Reason = "NotRestored"
	Retained         Reason = "Retained"
	Replacing        Reason = "Replacing"
	Replaced         Reason = "Replaced"
)
