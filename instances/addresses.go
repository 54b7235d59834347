package instances

import (
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

// addresses keeps a stable order: the first InternalIP becomes the Node's own.
func addresses(instance *inventory.Instance, families []v1.IPFamily) []v1.NodeAddress {
	var all []v1.NodeAddress
	add := func(kind v1.NodeAddressType, values ...string) {
		for _, value := range values {
			if value != "" {
				all = append(all, v1.NodeAddress{Type: kind, Address: value})
			}
		}
	}
	for _, family := range families {
		if family == v1.IPv6Protocol {
			for _, eni := range instance.Interfaces {
				add(v1.NodeInternalIP, eni.IPv6)
			}
			continue
		}
		for _, eni := range instance.Interfaces {
			add(v1.NodeInternalIP, eni.IPv4...)
		}
		add(v1.NodeExternalIP, instance.PublicIP)
		add(v1.NodeInternalDNS, instance.PrivateDNSName)
		add(v1.NodeHostName, instance.PrivateDNSName)
		add(v1.NodeExternalDNS, instance.PublicDNSName)
	}
	return all
}
