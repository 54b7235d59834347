package e2e

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

// addressesIn returns some from a subnet's second block of 256.
func addressesIn(subnet lab.Subnet, count int) (addresses []string) {
	first := netip.MustParsePrefix(subnet.CIDR).Addr().As4()
	first[2]++
	for address := netip.AddrFrom4(first).Next(); len(addresses) < count; address = address.Next() {
		addresses = append(addresses, address.String())
	}
	return addresses
}

func TestManyAddressesAndThoseOfANewSubnetAreRegistered(t *testing.T) {
	l := newLab(t)
	l.AddWorker("a")
	l.StartController(lab.Controller{})
	web := l.CreateService("web", lab.AsNLB, ipTargets)
	l.WaitForHostname(web)
	addresses := addressesIn(l.PrivateSubnets[0], 200)
	l.SetAddresses(web, "a", addresses...)
	l.WaitForTargets(web, addresses...)

	addresses = append(addresses[:1], addressesIn(l.AddSubnet("10.0.224.0/20"), 1)...)
	l.SetAddresses(web, "a", addresses...)
	l.WaitForTargets(web, addresses...)
	failed := slices.DeleteFunc(l.Gateway.Calls(), func(call gateway.Record) bool {
		return call.ErrorCode != "ValidationError" && call.ErrorCode != "FilterLimitExceeded"
	})
	equal(t, "refused calls", failed.String(), "")
}

func TestDrainTakesOutANodesPods(t *testing.T) {
	l := newLab(t)
	l.RunPods(2, 2)
	l.StartController(lab.Controller{})
	web := l.CreateService("web", lab.AsNLB, ipTargets, lab.ToPods, drainsFor(time.Second))
	l.WaitForHostname(web)
	l.Deploy("web", 2)
	l.WaitForRollout("web")
	l.WaitForTargets(web, l.PodAddresses("web")...)
	rules := strings.Join(l.Rules(l.NodeSecurityGroup), "\n")
	equal(t, "a range in the nodes' rules "+rules, strings.Contains(rules, "65535"), false)

	pods := must(l.Kube.CoreV1().Pods(lab.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items
	equal(t, "drain", l.Command("drain", pods[0].Spec.NodeName).Wait(), 0)
	for _, targets := range l.Targets(web) {
		equal(t, "the targets once it is drained", targets, []string{pods[1].Status.PodIP})
	}
}
