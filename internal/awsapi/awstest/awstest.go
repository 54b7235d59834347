// Package awstest keeps the real SDK clients of a test on loopback.
package awstest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// AccessKey is the dummy credential that Isolate provides.
const AccessKey = "test-key"

// A client that misses its loopback endpoint fails here, before it asks any name server.
func init() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests talk to loopback only")
	}}
}

// Serve starts a loopback server for the length of the test and returns its URL.
func Serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// Isolate hides the user's AWS settings, turns instance metadata off, and sends every call to api.
func Isolate(t *testing.T, api http.HandlerFunc) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "") // Restores the value after the test.
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("AWS_CONFIG_FILE", absent)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", absent)
	t.Setenv("AWS_ACCESS_KEY_ID", AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ENDPOINT_URL", Serve(t, api))
}

// ServeMetadata turns instance metadata on again, at a loopback server.
func ServeMetadata(t *testing.T, metadata http.HandlerFunc) {
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", Serve(t, metadata))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
}

// IMDSv2 answers as the metadata service of an instance that requires a token.
func IMDSv2(region, instanceID string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token":
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			_, _ = w.Write([]byte("token"))
		case r.Header.Get("X-Aws-Ec2-Metadata-Token") != "token":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/latest/dynamic/instance-identity/document":
			_, _ = w.Write([]byte(`{"region":"` + region + `","instanceId":"` + instanceID + `"}`))
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}
}
