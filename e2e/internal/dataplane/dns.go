package dataplane

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Resolver answers for load balancers and, in place of a cluster's own DNS, for Services.
const Resolver = "10.0.0.2"

func (d *DataPlane) serveDNS(ctx context.Context, kube kubernetes.Interface) error {
	socket, err := net.ListenPacket("udp", Resolver+":53")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	handle := func(w dns.ResponseWriter, query *dns.Msg) {
		name := strings.ToLower(strings.TrimSuffix(query.Question[0].Name, "."))
		addresses := append(d.addressesOf(name), clusterIPs(ctx, kube, name)...)
		_ = w.WriteMsg(answer(query, addresses)) // The client asks again.
	}
	go func() { _ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(handle)) }() // It ends with the socket.
	return nil
}

// addressesOf changes their order once in each TTL, which is what a client with a cache sees.
func (d *DataPlane) addressesOf(hostname string) []netip.Addr {
	d.mu.Lock()
	defer d.mu.Unlock()
	addresses := d.addresses[hostname]
	turn := int(time.Now().Unix()/int64(TTL.Seconds())) % max(1, len(addresses))
	return slices.Concat(addresses[turn:], addresses[:turn])
}

func clusterIPs(ctx context.Context, kube kubernetes.Interface, name string) []netip.Addr {
	rest, isService := strings.CutSuffix(name, ".svc.cluster.local")
	labels := strings.Split(rest, ".")
	if !isService || len(labels) != 2 {
		return nil
	}
	service, err := kube.CoreV1().Services(labels[1]).Get(ctx, labels[0], metav1.GetOptions{})
	if err != nil {
		return nil
	}
	address, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil {
		return nil
	}
	return []netip.Addr{address}
}

func answer(query *dns.Msg, addresses []netip.Addr) *dns.Msg {
	reply, question := new(dns.Msg).SetReply(query), query.Question[0]
	reply.RecursionAvailable = true
	if len(addresses) == 0 {
		reply.Rcode = dns.RcodeNameError
	}
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET,
		Ttl: uint32(TTL.Seconds())}
	for _, address := range addresses {
		if address.Is4() && question.Qtype == dns.TypeA {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: address.AsSlice()})
		} else if address.Is6() && question.Qtype == dns.TypeAAAA {
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: address.AsSlice()})
		}
	}
	return reply
}
