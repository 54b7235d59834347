// Package traffic says how a load balancer reaches its targets, in ELB's words.
package traffic

// TargetType says whether the targets are instances or addresses.
type TargetType string

// The target types.
const (
	Instance TargetType = "instance"
	IP       TargetType = "ip"
)

// DropsClientIPByDefault is AWS's default for a target group.
func (t TargetType) DropsClientIPByDefault(protocol Protocol) bool {
	return t == IP && !protocol.CarriesUDP()
}

// Protocol is a protocol as ELB spells it.
type Protocol string

// The protocols.
const (
	TCP    Protocol = "TCP"
	UDP    Protocol = "UDP"
	TCPUDP Protocol = "TCP_UDP"
	TLS    Protocol = "TLS"
	SSL    Protocol = "SSL"
	HTTP   Protocol = "HTTP"
	HTTPS  Protocol = "HTTPS"
)

// IsHTTP reports whether a health check of this protocol has a path.
func (p Protocol) IsHTTP() bool { return p == HTTP || p == HTTPS }

// CarriesUDP reports whether the protocol is UDP, alone or with TCP.
func (p Protocol) CarriesUDP() bool { return p == UDP || p == TCPUDP }

// IsSecure reports whether a listener of this protocol ends TLS.
func (p Protocol) IsSecure() bool { return p == TLS || p == SSL || p == HTTPS }

// HealthCheck is how ELB probes a node. Times are in seconds.
type HealthCheck struct {
	Protocol Protocol
	// Port is 0 for the port that traffic goes to.
	Port int32
	Path string
	// Timeout is 0 when it is left to AWS.
	Interval, Timeout  int32
	Healthy, Unhealthy int32
	// SuccessCodes is empty when it is left to AWS.
	SuccessCodes string
}
