// Echo is what the pods of the traffic tests run. On one port, it answers HTTP requests and UDP packets with who it
// is and whom it sees.
package main

import (
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/pires/go-proxyproto"
)

func main() {
	port := flag.String("port", "8080", "the TCP and UDP port")
	needsHeader := flag.Bool("proxy-protocol", false, "expect the proxy protocol's header on every connection")
	flag.Parse()
	go answerPackets(":" + *port)

	listener, err := net.Listen("tcp", ":"+*port)
	if err != nil {
		log.Fatal(err)
	}
	if *needsHeader {
		listener = &proxyproto.Listener{
			Listener: listener,
			ConnPolicy: func(proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) {
				return proxyproto.REQUIRE, nil
			},
		}
	}
	var failing atomic.Bool
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/fail" {
			failing.Store(true)
		}
		if r.URL.Path == "/healthz" && failing.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, answer(r.RemoteAddr, r.Header.Get("X-Forwarded-For")))
	})))
}

func answerPackets(address string) {
	socket, err := net.ListenPacket("udp", address)
	for err == nil {
		var client net.Addr
		if _, client, err = socket.ReadFrom(make([]byte, 1500)); err == nil {
			_, err = socket.WriteTo([]byte(answer(client.String(), "")), client)
		}
	}
	log.Fatal(err)
}

func answer(client, forwardedFor string) string {
	host, _, _ := net.SplitHostPort(client) // A socket's address has a port.
	return url.Values{"pod": {os.Getenv("HOSTNAME")}, "client": {host}, "forwardedFor": {forwardedFor}}.Encode() + "\n"
}
