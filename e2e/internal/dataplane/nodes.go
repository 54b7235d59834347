package dataplane

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// Clients on the router may use these addresses. The first is the default towards public load balancers, and the
// last towards internal ones.
const (
	InternetClient      = "192.0.2.10"
	OtherInternetClient = "203.0.113.10"
	IPv6Client          = "2001:db8:c::10"
	VPCClient           = "10.0.0.3"
)

const (
	publicRange = "198.18.0.0/24"
	ipv6Range   = "2001:db8:1::/64"
	proxyRange  = "100.64.0.0/24"
	// Node numbers are the last byte of each of a node's addresses. Instances have the lower ones.
	firstNode, lastNode = 128, 254
)

// node is a load balancer's presence in one zone.
type node struct {
	*loadBalancer
	Number int
	subnet lab.Subnet
}

func (n *node) addressIn(cidr string) netip.Addr {
	bytes := netip.MustParsePrefix(cidr).Addr().AsSlice()
	bytes[len(bytes)-1] = byte(n.Number)
	address, _ := netip.AddrFromSlice(bytes) // Its length is that of an address.
	return address
}

// Private is the source of its health checks, and of connections whose client's address is not preserved.
func (n *node) Private() netip.Addr { return n.addressIn(n.subnet.CIDR) }

// IPv4 is where clients reach it.
func (n *node) IPv4() netip.Addr {
	if n.Internal {
		return n.Private()
	}
	return n.addressIn(publicRange)
}

func (n *node) IPv6() netip.Addr { return n.addressIn(ipv6Range) }

// BehindProxy is where HAProxy passes connections on to, so that nftables chooses the target of every connection.
func (n *node) BehindProxy() netip.Addr { return n.addressIn(proxyRange) }

// Proxies reports whether a listener needs more than a change of addresses.
func (n *node) Proxies(l listener) bool {
	return l.Protocol != "UDP" && (n.Classic || l.EndsTLS() || l.ProxyProtocol > 0)
}

type placement struct{ hostname, subnet string }

type nodes map[placement]*node

func (n nodes) sorted() []*node {
	return slices.SortedFunc(maps.Values(n), func(a, b *node) int { return cmp.Compare(a.Number, b.Number) })
}

func (n nodes) follow(balancers []*loadBalancer) error {
	wanted := map[placement]bool{}
	for _, balancer := range balancers {
		for _, subnet := range balancer.subnets {
			at := placement{balancer.hostname, subnet.ID}
			if wanted[at] = true; n[at] == nil {
				number, err := n.freeNumber()
				if err != nil {
					return err
				}
				n[at] = &node{Number: number, subnet: subnet}
			}
			n[at].loadBalancer = balancer
		}
	}
	maps.DeleteFunc(n, func(at placement, _ *node) bool { return !wanted[at] })
	return nil
}

// freeNumber goes on from the highest, so that a client with a stale address seldom reaches another load balancer.
func (n nodes) freeNumber() (int, error) {
	const count = lastNode - firstNode + 1
	taken, highest := map[int]bool{}, firstNode-1
	for _, other := range n {
		taken[other.Number], highest = true, max(highest, other.Number)
	}
	for step := range count {
		if number := firstNode + (highest+1+step-firstNode)%count; !taken[number] {
			return number, nil
		}
	}
	return 0, fmt.Errorf("load balancers may have %d zones in all", count)
}

// privateRanges are the blocks that hold the nodes' private addresses.
func privateRanges(subnets []lab.Subnet) (ranges []netip.Prefix) {
	for _, subnet := range subnets {
		ranges = append(ranges, netip.PrefixFrom((&node{Number: firstNode, subnet: subnet}).Private(), 25))
	}
	return ranges
}

// claimAddresses makes the router the holder of the addresses of clients and load balancers.
func claimAddresses(l *lab.Lab) error {
	var commands []string
	for _, address := range []string{InternetClient, OtherInternetClient, VPCClient, Resolver} {
		commands = append(commands, "address add "+address+" dev lo")
	}
	for _, block := range privateRanges(slices.Concat(l.PublicSubnets, l.PrivateSubnets)) {
		commands = append(commands, fmt.Sprint("route add local ", block, " dev lo src ", VPCClient))
	}
	commands = append(commands,
		"address add "+IPv6Client+" dev lo nodad",
		"route add local "+publicRange+" dev lo src "+InternetClient,
		"route add local "+ipv6Range+" dev lo src "+IPv6Client,
		"route add local "+proxyRange+" dev lo",
		// HAProxy connects with its client's address. The rules mark the answers, so that they stay here.
		"rule add fwmark 1 lookup 100",
		"route add local 0.0.0.0/0 dev lo table 100")
	return errors.Join(
		run(strings.Join(commands, "\n"), "ip", "-batch", "-"),
		// A connection that was ended must not be picked up again in mid-stream.
		os.WriteFile("/proc/sys/net/netfilter/nf_conntrack_tcp_loose", []byte("0"), 0o600))
}
