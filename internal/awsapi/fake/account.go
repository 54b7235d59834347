// Package fake is a strict in-memory AWS account for tests. It follows AWS's
// documentation; it has not been compared with a real account.
package fake

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// Account is one account in one region. It is safe for concurrent use.
type Account struct {
	*backend
	intercept Interceptor // guarded by mu
}

// backend is what all callers of an account share.
type backend struct {
	clock clock.PassiveClock

	mu        sync.Mutex
	resources Snapshot
	settings  Settings
	calls     []Call
	denied    []string
	allowed   []string // nil allows everything
	lag       lag
}

// Settings are the ways in which accounts, and days, differ.
type Settings struct {
	Quotas Quotas
	// PageSize, if set, caps every page, even of a call that asked for no paging.
	PageSize int
	// InitialFor is how long a new target waits for its first health check.
	InitialFor time.Duration
	// ProvisioningFor is how long a new NLB takes to become active.
	ProvisioningFor time.Duration
	// InterfacesLinger is how long a deleted load balancer holds its security groups.
	InterfacesLinger time.Duration
	// MissingCertificates are the certificate ARNs that do not exist.
	MissingCertificates []string
	// ChecksGroupsForVPC makes the creation of an NLB with security groups need ec2:GetSecurityGroupsForVpc.
	ChecksGroupsForVPC bool
	// LacksManagedResources makes EC2 refuse IncludeManagedResources, as a region does that has not got it yet.
	LacksManagedResources bool
	// ZoneRemovalFor is how long a zone that an NLB has left cannot be added again.
	ZoneRemovalFor time.Duration
}

// Quotas are the account's limits.
type Quotas struct {
	RulesPerSecurityGroup, SecurityGroups, SecurityGroupsPerLoadBalancer int
	RoutesPerTable, TagsPerResource                                      int
	Classics, ListenersPerClassic, InstancesPerClassic                   int
	NLBs, ListenersPerNLB, CertificatesPerNLB, TargetGroups              int
	TargetsPerGroup, TargetsPerNLB, TargetsPerZone, TargetsCrossZone     int
	// CountDraining makes draining targets use up quota. AWS does not say whether they do.
	CountDraining bool
}

var defaultQuotas = Quotas{
	RulesPerSecurityGroup: 60, SecurityGroups: 2500, SecurityGroupsPerLoadBalancer: 5,
	RoutesPerTable: 500, TagsPerResource: 50,
	Classics: 20, ListenersPerClassic: 100, InstancesPerClassic: 1000,
	NLBs: 50, ListenersPerNLB: 50, CertificatesPerNLB: 25, TargetGroups: 3000,
	TargetsPerGroup: 1000, TargetsPerNLB: 3000, TargetsPerZone: 500, TargetsCrossZone: 500,
}

// Every Account has this id, and a new one is in this region.
const (
	AccountID = "123456789012"
	Region    = "us-east-1"
)

// New returns an empty account with AWS's default quotas.
func New(now clock.PassiveClock) *Account { return Load(now, Snapshot{Region: Region}) }

// Load returns an account that holds a copy of the snapshot's resources.
func Load(now clock.PassiveClock, snapshot Snapshot) *Account {
	settings := Settings{Quotas: defaultQuotas}
	return &Account{backend: &backend{clock: now, resources: clone(snapshot), settings: settings}}
}

// Clients returns the account's API.
func (a *Account) Clients() awsapi.Clients {
	return awsapi.Clients{
		Read:  awsapi.Readers{EC2: ec2API{a}, ELB: classicAPI{a}, ELBV2: nlbAPI{a}},
		Write: awsapi.Writers{EC2: ec2API{a}, ELB: classicAPI{a}, ELBV2: nlbAPI{a}},
	}
}

// ClientsThrough returns the account's API for one caller, whose calls meet this interceptor and no other.
func (a *Account) ClientsThrough(interceptor Interceptor) awsapi.Clients {
	return (&Account{backend: a.backend, intercept: interceptor}).Clients()
}

// Configure changes the settings. The function must not use the account.
func (a *Account) Configure(change func(*Settings)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.settings)
}

// state is what one call works on, under the account's lock. A stored resource
// is replaced and never changed in place, so earlier states can share it.
type state struct {
	*Snapshot
	*Settings
	now time.Time
}

func (a *Account) current() *state {
	return &state{Snapshot: &a.resources, Settings: &a.settings, now: a.clock.Now().UTC()}
}

func inspect[T any](a *Account, read func(*state) T) T {
	a.mu.Lock()
	defer a.mu.Unlock()
	return clone(read(a.current()))
}

func (a *Account) change(write func(*state)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.current()
	a.lag.remember(s)
	write(s)
}

func (s *state) serial() int {
	s.LastSerial++
	return s.LastSerial
}

// idOr returns the given id, or if that is empty a new one with the prefix.
func (s *state) idOr(id, prefix string) string {
	if id != "" {
		return id
	}
	return s.newID(prefix)
}

func (s *state) newID(prefix string) string { return fmt.Sprintf("%s-%017x", prefix, s.serial()) }

// after returns the end of a wait that starts now; the zero time if there is no wait.
func (s *state) after(wait time.Duration) time.Time {
	if wait == 0 {
		return time.Time{}
	}
	return s.now.Add(wait)
}

func (s *state) passed(deadline time.Time) bool { return !deadline.IsZero() && !s.now.Before(deadline) }
