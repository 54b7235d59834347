package dataplane

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
)

type healthCheck struct {
	// port may be "traffic-port", and statusCodes a list of numbers and ranges.
	protocol, port, path, statusCodes string
	interval, timeout                 time.Duration
	healthy, unhealthy                int32
	proxyProtocol                     bool
}

// startHealthChecks checks each target that is due, from the load balancer's node in its zone.
func (d *DataPlane) startHealthChecks(ctx context.Context, now time.Time) {
	all := d.nodes.sorted()
	for _, t := range d.targets {
		at := slices.IndexFunc(all, func(n *node) bool { return n.subnet.Zone == t.zone && n.forwardsTo(t.group) })
		switch {
		case !t.deregistered.IsZero():
		case at < 0:
			t.health = gateway.Unused
		case t.health == gateway.Unused:
			t.health, t.contrary, t.registered = gateway.Initial, 0, now
		case t.isInRotation(now) && !now.Before(t.nextCheck):
			check, source := t.group.check, all[at].Private()
			t.nextCheck = now.Add(check.interval)
			go func() {
				passed := check.passes(ctx, source, netip.AddrPortFrom(t.address, uint16(t.port)))
				d.mu.Lock()
				defer d.mu.Unlock()
				if t.deregistered.IsZero() && t.health != gateway.Unused {
					t.record(passed)
				}
			}()
		}
	}
}

func (b *loadBalancer) forwardsTo(group *targetGroup) bool {
	return slices.ContainsFunc(b.Listeners, func(l listener) bool {
		return slices.ContainsFunc(l.groups, func(other weightedGroup) bool { return other.id == group.id })
	})
}

func (c healthCheck) passes(ctx context.Context, source netip.Addr, target netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	address := target.String()
	if c.port != "traffic-port" {
		address = net.JoinHostPort(target.Addr().String(), c.port)
	}
	connection, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: source.AsSlice()}}).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer connection.Close()
	if c.proxyProtocol {
		// A health check's header names no client.
		if _, err := (&proxyproto.Header{Version: 2, Command: proxyproto.LOCAL}).WriteTo(connection); err != nil {
			return false
		}
	}
	if c.protocol == "SSL" || c.protocol == "HTTPS" {
		// ELB does not verify its targets' certificates.
		secured := tls.Client(connection, &tls.Config{InsecureSkipVerify: true})
		if connection = secured; secured.HandshakeContext(ctx) != nil {
			return false
		}
	}
	return !strings.HasPrefix(c.protocol, "HTTP") || c.passesHTTP(ctx, connection)
}

func (c healthCheck) passesHTTP(ctx context.Context, connection net.Conn) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+connection.RemoteAddr().String()+c.path,
		nil)
	if err != nil {
		return false
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return connection, nil }
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	// Codes have three digits, so they compare as text.
	code := strconv.Itoa(response.StatusCode)
	return slices.ContainsFunc(strings.Split(c.statusCodes, ","), func(codes string) bool {
		lowest, highest, isRange := strings.Cut(codes, "-")
		return code == codes || isRange && lowest <= code && code <= highest
	})
}
