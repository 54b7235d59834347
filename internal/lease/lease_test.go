package lease

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/config"
	clocktesting "k8s.io/utils/clock/testing"
)

type answer func() int

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: a(), Body: http.NoBody}, nil
}

func TestWritesGoOnlyWhileTheLeaseIsFresh(t *testing.T) {
	const leases, service = "/apis/coordination.k8s.io/v1/namespaces/ns/leases", "/api/v1/namespaces/a/services/b"
	clock := clocktesting.NewFakeClock(time.Now())
	watch := NewWatch(config.LeaderElectionConfiguration{
		ResourceNamespace: "ns", ResourceName: "ccm", RenewDeadline: metav1.Duration{Duration: 10 * time.Second},
	}, clock)
	send := func(method, path string, status int, takes time.Duration) error {
		response, err := watch.Wrap(answer(func() int { clock.Step(takes); return status })).
			RoundTrip(httptest.NewRequestWithContext(t.Context(), method, path, nil))
		if err == nil {
			err = response.Body.Close()
		}
		return err
	}
	for _, step := range []struct {
		what, method, path string
		status             int
		takes              time.Duration
		held               bool
	}{
		{"a standby reads it", http.MethodGet, leases + "/ccm", 200, 0, false},
		{"it is created", http.MethodPost, leases, 201, time.Second, true},
		{"another is renewed", http.MethodPut, leases + "/migration", 200, 9 * time.Second, false},
		{"it is renewed", http.MethodPut, leases + "/ccm", 200, time.Second, true},
		{"the process pauses within a renewal", http.MethodPut, leases + "/ccm", 200, time.Minute, false},
		{"another replica has taken it", http.MethodPut, leases + "/ccm", 409, 0, false},
	} {
		if err := send(step.method, step.path, step.status, step.takes); err != nil {
			t.Fatalf("%s: %v", step.what, err)
		}
		write, read := send(http.MethodPatch, service, 200, 0), send(http.MethodGet, service, 200, 0)
		if errors.Is(write, ErrMayHaveLapsed) == step.held || (watch.Check() == nil) != step.held || read != nil {
			t.Errorf("%s: a write gives %v and a read %v", step.what, write, read)
		}
	}
}
