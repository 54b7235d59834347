//go:build linux

package traffic

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/cluster"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/dataplane"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func withClasses(c *cluster.Cluster) {
	defaults := "DefaultType = classic\nDefaultScheme = internet-facing\n"
	cluster.StaticPod{Config: c.ShippedConfig() + c.AllowClasses() + defaults}.Install(c)
}

var (
	insiders = lab.SourceRanges(dataplane.InternetClient + "/32")
	outsider = client{source: dataplane.OtherInternetClient}
)

func TestOnlyTheSourceRangesGetIn(t *testing.T) {
	onCluster(t, cluster.Options{Workers: 2, Install: withClasses}, func(s site) {
		s.deploy("web", 2)
		class := all(lab.WithClass, lab.Annotate("scheme", "internet-facing"))
		kinds := map[string]lab.ServiceEdit{
			"class-nodes": class, "class-pods": all(class, lab.Annotate("nlb-target-type", "ip")),
			"hidden-clients": all(nlbToNodes, attributes(",preserve_client_ip.enabled=false")),
			"pods":           nlbToPods, "pods-full": all(nlbToPods, lab.Annotate("profile", "full")),
		}
		for name, kind := range map[string]lab.ServiceEdit{
			"classic": classic, "nodes": lab.AsNLB, "local": all(lab.AsNLB, lab.Local),
		} {
			kinds[name] = kind
			for _, profile := range []string{"full", "compatible"} {
				kinds[name+"-"+profile] = all(kind, lab.Annotate("profile", profile))
			}
		}
		var services []*v1.Service
		for name, kind := range kinds {
			services = append(services, s.expose(name, "web", kind, insiders))
		}
		// One Service's rules must not open another's ports, so all exist before any is tried.
		services = append(services, s.expose("open", "web", lab.AsNLB, lab.Annotate("profile", "compatible")))
		for _, service := range services {
			s.WaitForHostname(service)
		}
		s.run("all", func(s site) {
			for _, service := range services[:len(kinds)] {
				s.parallel(service.Name, func(s site) {
					addresses, _ := s.reach(service, client{})
					s.wantNothing(outsider, addresses...)
					want(s, "ways around the load balancer", s.waysAround(service), 0)
				})
			}
		})
		s.run("the rules decide", func(s site) { theRulesDecide(s, services) })

	})
}

// answering counts the addresses that answer the client.
func answering(c client, addresses ...netip.Addr) int {
	var answered atomic.Int32
	var asking sync.WaitGroup
	for _, address := range addresses {
		asking.Go(func() {
			if _, err := c.ask(address); err == nil {
				answered.Add(1)
			}
		})
	}
	asking.Wait()
	return int(answered.Load())
}

func (s site) wantNothing(c client, addresses ...netip.Addr) {
	s.t.Helper()
	if answered := answering(c, addresses...); answered > 0 || len(addresses) == 0 {
		s.t.Errorf("%d of %v have answered %+v", answered, addresses, c)
	}
}

// waysAround counts the node ports and pods that answer the outsider, as though each had a public address.
func (s site) waysAround(service *v1.Service) int {
	var nodes, pods []netip.Addr
	for _, worker := range s.Workers {
		nodes = append(nodes, netip.MustParseAddr(worker.PrivateIP))
	}
	for _, address := range s.PodAddresses("web") {
		pods = append(pods, netip.MustParseAddr(address))
	}
	toNodePort, toPod := outsider, outsider
	toNodePort.port, toPod.port = uint16(service.Spec.Ports[0].NodePort), lab.PodPort
	return answering(toNodePort, nodes...) + answering(toPod, pods...)
}

// theRulesDecide shows that the checks above can fail: without the node rules, and with one too many.
func theRulesDecide(s site, services []*v1.Service) {
	// The controller would repair the rules.
	defer s.Gateway.Intercept(gateway.AllowOnly("elasticloadbalancing:DescribeTargetHealth"))()
	described, err := s.EC2.DescribeSecurityGroups(s.t.Context(),
		&ec2.DescribeSecurityGroupsInput{GroupIds: []string{s.NodeSecurityGroup}})
	s.must(err)
	_, err = s.EC2.RevokeSecurityGroupIngress(s.t.Context(), &ec2.RevokeSecurityGroupIngressInput{
		GroupId: &s.NodeSecurityGroup, IpPermissions: described.SecurityGroups[0].IpPermissions,
	})
	s.must(err)
	var addresses []netip.Addr
	for _, service := range services {
		resolved, err := client{}.resolve(s.Hostname(service))
		s.must(err)
		addresses = append(addresses, resolved...)
	}
	s.WaitUntil("every load balancer to fail", func() error {
		if answering(client{}, addresses...) > 0 {
			return errors.New("one answers")
		}
		return nil
	})

	_, err = s.EC2.AuthorizeSecurityGroupIngress(s.t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: &s.NodeSecurityGroup,
		IpPermissions: []ec2types.IpPermission{
			{IpProtocol: new("-1"), IpRanges: []ec2types.IpRange{{CidrIp: new("0.0.0.0/0")}}},
		},
	})
	s.must(err)
	s.WaitUntil("the outsider to get in", func() error {
		if ways := s.waysAround(services[0]); ways != 4 {
			return fmt.Errorf("it has %d ways", ways)
		}
		return nil
	})
}
