// Package scope names the kinds of sync. A scope says how much is observed and which steps are kept.
package scope

// Scope is a kind of sync.
type Scope int

// The scopes of the targets lane. They work on what is remembered, and never create a load balancer.
const (
	// Targets registers and deregisters, and gives the targets' security groups their rules.
	Targets Scope = iota
	// Explain is Targets with health read afresh. It is decided and never applied.
	Explain
)

// The scopes of the configuration lane, which read everything.
const (
	// Ensure applies a Service as the framework passed it.
	Ensure Scope = iota + Explain + 1
	// Resync finishes what an earlier sync had to leave.
	Resync
	// DriftCheck looks for changes that others made in AWS.
	DriftCheck
	// Deletion removes all that a Service has in AWS.
	Deletion
)

// Health only reads the targets' health, for the Service's condition. It belongs to neither lane.
const Health = Deletion + 1

// TargetsOnly reports whether the scope leaves the configuration lane alone.
func (s Scope) TargetsOnly() bool { return s == Targets || s == Explain || s == Health }
