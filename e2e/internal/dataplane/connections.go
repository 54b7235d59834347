package dataplane

import (
	"fmt"
	"net/netip"
	"time"
)

// path is a way that connections may have taken.
type path struct {
	node      int
	transport string
	target    netip.AddrPort
}

// connections holds each path whose connections may still be open.
type connections map[path]*target

// follow returns the paths whose connections end now.
func (c connections) follow(routes []route, now time.Time) (ended []path) {
	routed, nodes := map[path]bool{}, map[int]bool{}
	for _, r := range routes {
		nodes[r.Node.Number] = true
		for _, group := range r.Groups {
			for _, to := range group.Targets {
				for _, transport := range r.Listener.Transports() {
					p := path{r.Node.Number, transport, to.Address}
					c[p], routed[p] = to.target, true
				}
			}
		}
	}
	for p, t := range c {
		if !routed[p] && (!nodes[p.node] || t.losesConnections(now)) {
			ended = append(ended, p)
			delete(c, p)
		}
	}
	return ended
}

// endConnections makes the router forget them. It then answers a client's next packet with a reset.
func (p path) endConnections() {
	// conntrack also fails when there is no such connection.
	_ = run("", "conntrack", "--delete", "--mark", fmt.Sprint(p.node, "/255"), "--proto", p.transport,
		"--reply-src", p.target.Addr().String(), "--reply-port-src", fmt.Sprint(p.target.Port()))
}
