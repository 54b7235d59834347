package dataplane

import (
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

//go:embed nftables.tmpl
var rulesText string

var rulesTemplate = template.Must(template.New("").Parse(rulesText))

type ruleset struct {
	Nodes  []*node
	Routes []route
	// SecurityGroups holds the packets that each group admits, by its ID.
	SecurityGroups map[string][]string
	Interfaces     []networkInterface
	PrivateRanges  []netip.Prefix

	PublicRange, IPv6Range, VPCRange, Router string
}

type networkInterface struct {
	// Addresses has commas between them.
	Addresses      string
	SecurityGroups []string
}

// applyRules affects only new connections.
func (d *DataPlane) applyRules(state state, routes []route) error {
	rules := ruleset{
		Nodes: d.nodes.sorted(), Routes: routes, SecurityGroups: map[string][]string{},
		Interfaces: interfacesOf(state.interfaces), PrivateRanges: privateRanges(state.subnets),
		PublicRange: publicRange, IPv6Range: ipv6Range, VPCRange: lab.VPCRange, Router: lab.RouterAddress,
	}
	for _, group := range state.securityGroups {
		rules.SecurityGroups[*group.GroupId] = rules.admittedBy(group)
	}
	var text strings.Builder
	if err := rulesTemplate.Execute(&text, rules); err != nil {
		return err
	}
	return d.chains.apply(text.String())
}

// chains holds the text of each one that the kernel has.
type chains map[string]string

var chainText = regexp.MustCompile(`(?ms)^chain (\S+) \{.*?^\}`)

// batchSize keeps a transaction within the socket buffer, which a user namespace may not enlarge.
const batchSize = 8 << 10

// apply replaces the chains that have changed, in their order, and each at once. One that is no longer used stays.
func (c chains) apply(text string) (err error) {
	var batch strings.Builder
	send := func() {
		if batch.Len() > 0 {
			err = errors.Join(err, run(batch.String(), "nft", "--file", "-"))
		}
		batch.Reset()
	}
	for _, found := range chainText.FindAllStringSubmatch(text, -1) {
		name, chain := found[1], found[0]
		if c[name] == chain {
			continue
		}
		if batch.Len()+len(chain) > batchSize {
			send()
		}
		if c[name] != "" {
			fmt.Fprintln(&batch, "flush chain inet aws", name)
		}
		fmt.Fprintf(&batch, "table inet aws {\n%s\n}\n", chain)
		c[name] = chain
	}
	send()
	return err
}

func interfacesOf(described []ec2types.NetworkInterface) (interfaces []networkInterface) {
	for _, attached := range described {
		var addresses, groups []string
		for _, address := range attached.PrivateIpAddresses {
			addresses = append(addresses, *address.PrivateIpAddress)
		}
		for _, group := range attached.Groups {
			groups = append(groups, *group.GroupId)
		}
		interfaces = append(interfaces, networkInterface{strings.Join(addresses, ", "), groups})
	}
	return interfaces
}

func (r ruleset) admittedBy(group ec2types.SecurityGroup) (matches []string) {
	for _, permission := range group.IpPermissions {
		var sources []string
		for _, block := range permission.IpRanges {
			sources = append(sources, "ip saddr "+*block.CidrIp)
		}
		for _, block := range permission.Ipv6Ranges {
			sources = append(sources, "ip6 saddr "+*block.CidrIpv6)
		}
		for _, pair := range permission.UserIdGroupPairs {
			sources = append(sources, r.membersOf(*pair.GroupId)...)
		}
		for _, source := range sources {
			matches = append(matches, source+" "+trafficOf(permission))
		}
	}
	return matches
}

// membersOf also matches what an NLB with the group passes on, even where that keeps the client's address.
func (r ruleset) membersOf(group string) (sources []string) {
	var addresses, marks []string
	for _, attached := range r.Interfaces {
		if slices.Contains(attached.SecurityGroups, group) {
			addresses = append(addresses, attached.Addresses)
		}
	}
	for _, n := range r.Nodes {
		if slices.Contains(n.SecurityGroups, group) {
			addresses, marks = append(addresses, n.Private().String()), append(marks, strconv.Itoa(n.Number))
		}
	}
	if len(addresses) > 0 {
		sources = append(sources, "ip saddr { "+strings.Join(addresses, ", ")+" }")
	}
	if len(marks) > 0 {
		sources = append(sources, "ct mark & 0xff == { "+strings.Join(marks, ", ")+" }")
	}
	return sources
}

func trafficOf(permission ec2types.IpPermission) string {
	switch protocol := *permission.IpProtocol; protocol {
	case "-1":
		return ""
	case "tcp", "udp":
		return fmt.Sprintf("%[1]s dport >= %[2]d %[1]s dport <= %[3]d", protocol, *permission.FromPort,
			*permission.ToPort)
	case "icmpv6":
		return "meta l4proto ipv6-icmp"
	default:
		return "meta l4proto " + protocol
	}
}
