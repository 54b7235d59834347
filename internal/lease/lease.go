// Package lease tells whether this process can still count on being the leader. The framework exits only once
// it has failed to renew for some time, and a process that wakes from a pause would write beside its successor
// until then.
package lease

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/component-base/config"
	"k8s.io/utils/clock"
)

// ErrMayHaveLapsed stops a write.
var ErrMayHaveLapsed = errors.New("the leader lease has not been renewed in time, so another replica may lead")

// Watch follows the renewals of one Lease. The framework does not tell of them, so it watches the requests.
type Watch struct {
	election config.LeaderElectionConfiguration
	clock    clock.PassiveClock
	// renewedAt is when the last renewal that succeeded was sent. A standby counts from later than that.
	renewedAt atomic.Pointer[time.Time]
}

// NewWatch returns a Watch that has seen no renewal.
func NewWatch(election config.LeaderElectionConfiguration, clock clock.PassiveClock) *Watch {
	return &Watch{election: election, clock: clock}
}

// Check returns an error unless the lease is held, with a margin for a write to arrive.
func (w *Watch) Check() error {
	renewedAt := w.renewedAt.Load()
	if renewedAt == nil {
		return ErrMayHaveLapsed
	}
	// The monotonic clock stops while a machine is suspended, and the wall clock can be set back.
	now := w.clock.Now()
	if max(now.Sub(*renewedAt), now.Round(0).Sub(renewedAt.Round(0))) >= w.election.RenewDeadline.Duration {
		return ErrMayHaveLapsed
	}
	return nil
}

// Wrap returns a transport to Kubernetes that notes renewals, and holds writes to Services, bindings and Nodes to
// Check.
func (w *Watch) Wrap(next http.RoundTripper) http.RoundTripper { return transport{w, next} }

type transport struct {
	*Watch
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	path, isWrite := request.URL.Path, request.Method != http.MethodGet
	isFenced := func(resource string) bool { return strings.Contains(path, "/"+resource+"/") }
	if isWrite && slices.ContainsFunc([]string{"services", "nodes", "targetgroupbindings"}, isFenced) {
		if err := t.Check(); err != nil {
			return nil, err
		}
	}
	sent := t.clock.Now()
	response, err := t.next.RoundTrip(request)
	if err == nil && isWrite && response.StatusCode < http.StatusMultipleChoices && t.isTheLease(path) {
		t.renewedAt.Store(&sent)
	}
	return response, err
}

// isTheLease also takes the creation of any Lease before the first renewal, as the path then has no name.
func (t transport) isTheLease(path string) bool {
	leases := "/namespaces/" + t.election.ResourceNamespace + "/leases"
	return strings.HasSuffix(path, leases+"/"+t.election.ResourceName) ||
		(strings.HasSuffix(path, leases) && t.renewedAt.Load() == nil)
}

// WrappedRoundTripper lets client-go reach the transport below, to cancel requests and close connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
