// Command aws-elb-hold is what a hold pod runs. The pod's preStop hook does the holding, and the kubelet sits that
// hook out even after the pod has been removed. So this watches its own pod, and ends when that is gone.
//
// It runs on every node, and so uses no Kubernetes library: those would take six times the memory.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// retryDelay is long, as a cluster may forbid the watch for good. The hold then ends with its grace period.
const retryDelay = 5 * time.Minute

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	self := pod{
		server: "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"),
			os.Getenv("KUBERNETES_SERVICE_PORT")),
		account:   "/var/run/secrets/kubernetes.io/serviceaccount",
		namespace: os.Getenv("POD_NAMESPACE"), name: os.Getenv("POD_NAME"),
	}
	self.awaitRemoval(ctx)
}

type pod struct {
	// account is the folder with the ServiceAccount's token and CA certificate.
	server, account string
	namespace, name string
}

// awaitRemoval returns once the pod is removed or ctx ends, and for no error: that would end the hold.
func (p pod) awaitRemoval(ctx context.Context) {
	for {
		err := p.watch(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		wait := time.Second
		if !errors.Is(err, io.EOF) {
			log.Printf("cannot watch the pod: %v", err)
			wait = retryDelay
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// watch returns nil if the pod is removed, and io.EOF if the API server has only ended the watch.
func (p pod) watch(ctx context.Context) error {
	query := url.Values{"watch": {"true"}, "fieldSelector": {"metadata.name=" + p.name}}
	response, err := p.get(ctx, "/api/v1/namespaces/"+p.namespace+"/pods?"+query.Encode())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the API server answered %s", response.Status)
	}
	for events := json.NewDecoder(response.Body); ; {
		var event struct{ Type string }
		if err := events.Decode(&event); err != nil || event.Type == "DELETED" {
			return err
		}
	}
}

// get reads the token each time, as the kubelet replaces it.
func (p pod) get(ctx context.Context, path string) (*http.Response, error) {
	token, tokenErr := os.ReadFile(filepath.Join(p.account, "token"))
	authority, authorityErr := os.ReadFile(filepath.Join(p.account, "ca.crt"))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.server+path, nil)
	if err := errors.Join(tokenErr, authorityErr, err); err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return transport.RoundTrip(request)
}
