//go:build linux

package traffic

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/dataplane"
)

// patience is how long a client waits for any one answer.
const patience = 3 * time.Second

// client is on the internet and speaks HTTP to port 80, unless a field says otherwise.
type client struct {
	source, path string
	port         uint16
	tls, udp     bool
	// life is how long it goes on asking over one connection.
	life time.Duration
}

// answer is what e2e/echo says.
type answer struct{ pod, client, forwardedFor string }

func (c client) dial(address netip.Addr) (net.Conn, error) {
	source, network := net.ParseIP(cmp.Or(c.source, dataplane.InternetClient)), "tcp"
	dialer := net.Dialer{Timeout: patience, LocalAddr: &net.TCPAddr{IP: source}}
	if c.udp {
		network, dialer.LocalAddr = "udp", &net.UDPAddr{IP: source}
	}
	connection, err := dialer.Dial(network, netip.AddrPortFrom(address, cmp.Or(c.port, 80)).String())
	if err == nil && c.tls {
		connection = tls.Client(connection, &tls.Config{InsecureSkipVerify: true})
	}
	return connection, err
}

func (c client) ask(address netip.Addr) (answer, error) {
	connection, err := c.dial(address)
	if err != nil {
		return answer{}, err
	}
	defer connection.Close()
	reader := bufio.NewReader(connection)
	for began := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		if got, err := c.exchange(connection, reader); err != nil || time.Since(began) >= c.life {
			return got, err
		}
	}
}

func (c client) exchange(connection net.Conn, reader *bufio.Reader) (answer, error) {
	_, err := fmt.Fprintf(connection, "GET %s HTTP/1.1\r\nHost: echo\r\n\r\n", cmp.Or(c.path, "/"))
	if err = errors.Join(err, connection.SetDeadline(time.Now().Add(patience))); err != nil {
		return answer{}, err
	}
	if c.udp {
		return parse(reader.ReadBytes('\n'))
	}
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	return parse(io.ReadAll(response.Body))
}

func parse(text []byte, err error) (answer, error) {
	values, _ := url.ParseQuery(strings.TrimSpace(string(text)))
	if err == nil && values.Get("pod") == "" {
		err = fmt.Errorf("no pod has answered: %q", text)
	}
	return answer{values.Get("pod"), values.Get("client"), values.Get("forwardedFor")}, err
}

var resolver = net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, dataplane.Resolver+":53")
}}

// resolve returns the addresses of the client's family, in order.
func (c client) resolve(hostname string) ([]netip.Addr, error) {
	network := "ip4"
	if strings.Contains(c.source, ":") {
		network = "ip6"
	}
	addresses, err := resolver.LookupNetIP(context.Background(), network, hostname+".")
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses, err
}
