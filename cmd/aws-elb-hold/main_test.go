package main

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheHoldEndsOnlyWithItsPod(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		events []string
		ends   bool
	}{
		"it is removed":          {http.StatusOK, []string{"ADDED", "MODIFIED", "DELETED"}, true},
		"it is only evicted":     {http.StatusOK, []string{"ADDED", "MODIFIED"}, false},
		"the watch is forbidden": {http.StatusForbidden, []string{"DELETED"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				got := fmt.Sprint(r.URL.Path, " ", r.FormValue("fieldSelector"), " ", r.Header.Get("Authorization"))
				if got != "/api/v1/namespaces/holds/pods metadata.name=hold-a Bearer secret" {
					t.Errorf("the request is %s", got)
				}
				w.WriteHeader(c.status)
				for _, event := range c.events {
					fmt.Fprintf(w, `{"type": %q, "object": {}}`, event)
				}
				if !c.ends {
					time.AfterFunc(200*time.Millisecond, cancel)
				}
			}))
			defer server.Close()
			account := t.TempDir()
			authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			for file, content := range map[string][]byte{"token": []byte("secret"), "ca.crt": authority} {
				if err := os.WriteFile(filepath.Join(account, file), content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			pod{server: server.URL, account: account, namespace: "holds", name: "hold-a"}.awaitRemoval(ctx)
			if ended := ctx.Err() == nil; ended != c.ends {
				t.Errorf("it ended by itself: %t", ended)
			}
		})
	}
}
