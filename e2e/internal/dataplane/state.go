package dataplane

import (
	"net/netip"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// state is what the emulator holds. Exported fields, here and elsewhere, are for the templates.
type state struct {
	network
	loadBalancers []*loadBalancer
	groups        []*targetGroup
	// members holds the registered targets, by their group's ID.
	members map[string][]member
}

type network struct {
	subnets        []lab.Subnet
	interfaces     []ec2types.NetworkInterface
	securityGroups []ec2types.SecurityGroup
}

type loadBalancer struct {
	hostname          string
	subnets           []lab.Subnet
	Classic, Internal bool
	DualStack         bool
	SecurityGroups    []string
	Listeners         []listener
}

type listener struct {
	Protocol string
	Port     int32
	groups   []weightedGroup
	// instancePort is set on Classic, whose targets have no port of their own.
	instancePort int32
	TLSToTargets bool
	// ProxyProtocol is its version, or 0.
	ProxyProtocol int
}

type weightedGroup struct {
	*targetGroup
	weight int32
}

// targetGroup also stands for the instances of a Classic load balancer.
type targetGroup struct {
	// id is the ARN, or the Classic load balancer's name.
	id                        string
	classic                   bool
	check                     healthCheck
	crossZone                 bool
	PreservesClientIP, Sticky bool
	proxyProtocol, tls        bool
	drainingTime              time.Duration
	// endsDrained says that a target's connections are ended when it has drained.
	endsDrained bool
	// unhealthyDrainingTime is how long an unhealthy target keeps them.
	unhealthyDrainingTime time.Duration
}

type member struct {
	id   string
	port int32
}

// locate returns no address for an instance that is gone.
func (n network) locate(id string) (address netip.Addr, zone string) {
	address, _ = netip.ParseAddr(id) // What is no address is an instance.
	for _, attached := range n.interfaces {
		if attached.Attachment != nil && attached.Attachment.InstanceId != nil &&
			*attached.Attachment.InstanceId == id {
			address = netip.MustParseAddr(*attached.PrivateIpAddress)
		}
	}
	for _, subnet := range n.subnets {
		if netip.MustParsePrefix(subnet.CIDR).Contains(address) {
			zone = subnet.Zone
		}
	}
	return address, zone
}

// Transports are the protocols of its packets.
func (l listener) Transports() []string {
	switch l.Protocol {
	case "UDP":
		return []string{"udp"}
	case "TCP_UDP":
		return []string{"tcp", "udp"}
	}
	return []string{"tcp"}
}

func (l listener) EndsTLS() bool {
	return l.Protocol == "TLS" || l.Protocol == "SSL" || l.Protocol == "HTTPS"
}

func (l listener) SpeaksHTTP() bool { return l.Protocol == "HTTP" || l.Protocol == "HTTPS" }
