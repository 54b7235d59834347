// Package gateway is a proxy before an AWS emulator. It records calls, lets a test intercept them, and
// corrects the emulator where it differs from AWS.
package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Options configure a Gateway.
type Options struct {
	// Emulator is the URL that calls go to.
	Emulator string
	Region   string
	// Account is the 12-digit account that the emulator keeps this gateway's resources in.
	Account string
	// Corrections run one call at a time, the first outermost. See MotoCorrections.
	Corrections []Interceptor
}

// Gateway serves several loopback URLs onto the same corrected emulator.
type Gateway struct {
	options         Options
	watched, direct string
	ctx             context.Context
	stop            context.CancelFunc

	correctionsMutex sync.Mutex
	corrections      []Interceptor
	applied          map[string]bool
	afterWrite       func(Call)

	mutex        sync.Mutex
	records      Records
	interceptors []*Interceptor
	servers      []*httptest.Server
	denials      []string
}

// Start starts a gateway.
func Start(options Options) *Gateway {
	ctx, stop := context.WithCancel(context.Background())
	g := &Gateway{options: options, ctx: ctx, stop: stop, applied: map[string]bool{}}
	for _, correction := range options.Corrections {
		g.corrections = append(g.corrections, g.noting(correction))
	}
	g.watched = g.serve(func(ctx context.Context, call Call) Response { return g.record(ctx, call) })
	g.direct = g.serve(g.correct)
	return g
}

// URL is the endpoint for the program under test. Its calls are recorded and intercepted.
func (g *Gateway) URL() string { return g.watched }

// DirectURL is the endpoint for a test's own calls, which are neither recorded nor intercepted.
func (g *Gateway) DirectURL() string { return g.direct }

// Close releases hanging calls and stops the gateway.
func (g *Gateway) Close() {
	g.stop()
	g.mutex.Lock()
	servers := g.servers
	g.mutex.Unlock()
	for _, server := range servers {
		server.Close()
	}
}

// Intercept puts an interceptor, inside any earlier ones, before every call that arrives until remove is
// called. Calls run through it concurrently.
func (g *Gateway) Intercept(interceptor Interceptor) (remove func()) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.interceptors = append(g.interceptors, &interceptor)
	return func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.interceptors = slices.DeleteFunc(g.interceptors, func(i *Interceptor) bool { return i == &interceptor })
	}
}

// Calls returns every call so far, in order of arrival. Slice off an earlier length to get the later ones.
func (g *Gateway) Calls() Records {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return slices.Clone(g.records)
}

// record runs the given interceptors outside those of Intercept.
func (g *Gateway) record(ctx context.Context, call Call, interceptors ...Interceptor) Response {
	g.mutex.Lock()
	index := len(g.records)
	g.records = append(g.records, Record{Call: call, Arrived: time.Now()})
	for _, interceptor := range g.interceptors {
		interceptors = append(interceptors, *interceptor)
	}
	g.mutex.Unlock()

	response := chain(interceptors, g.correct)(ctx, call)

	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.records[index].Status, g.records[index].ErrorCode = response.Status, response.ErrorCode()
	g.records[index].Created, g.records[index].Answered = assignedID(call, response), time.Now()
	return response
}

// correct finishes a call even if its caller dies, as AWS would: a correction may take several requests.
func (g *Gateway) correct(ctx context.Context, call Call) Response {
	g.correctionsMutex.Lock()
	defer g.correctionsMutex.Unlock()
	response := chain(g.corrections, g.forward)(context.WithoutCancel(ctx), call)
	if g.afterWrite != nil && call.IsWrite() {
		g.afterWrite(call)
	}
	return response
}

// AfterWrite has notify told of each write that reaches the emulator, the test's own included.
func (g *Gateway) AfterWrite(notify func(Call)) {
	g.correctionsMutex.Lock()
	defer g.correctionsMutex.Unlock()
	g.afterWrite = notify
}

func (g *Gateway) forward(ctx context.Context, call Call) Response {
	response, err := g.post(ctx, call)
	if err != nil {
		return Fail(call, http.StatusBadGateway, "EmulatorUnreachable", err.Error())
	}
	return response
}

var emulatorClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{}}

func (g *Gateway) post(ctx context.Context, call Call) (Response, error) {
	api := apis[call.API]
	form := call.with("Action", call.Action, "Version", api.version).Params.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.options.Emulator, strings.NewReader(form))
	if err != nil {
		return Response{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("X-Moto-Account-Id", g.options.Account)
	// Emulators route by the credential's scope and check no signature. LocalStack takes the key as the account.
	request.Header.Set("Authorization", fmt.Sprintf(
		"AWS4-HMAC-SHA256 Credential=%s/20200101/%s/%s/aws4_request, SignedHeaders=host, Signature=0",
		g.options.Account, g.options.Region, api.signingName))
	response, err := emulatorClient.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Body: body}, err
}

func (g *Gateway) serve(handle Handler) (url string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		call, err := parseCall(r.Form)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response := handle(r.Context(), call)
		w.Header().Set("Content-Type", "text/xml")
		w.WriteHeader(response.Status)
		_, _ = w.Write(response.Body) // The caller may have been killed.
	}))
	server.Config.BaseContext = func(net.Listener) context.Context { return g.ctx }
	server.Start()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.servers = append(g.servers, server)
	return server.URL
}
