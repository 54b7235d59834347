package simulation

import (
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

const certificate = "arn:aws:acm:us-east-1:123456789012:certificate/web"

var proxyProtocol = annotate("proxy-protocol", "*")

func (r *rig) isServing(service string) condition {
	return r.conditionIs(service, "LoadBalancerServing", "Serving", "")
}

func TestHealthChecksPassWithProxyProtocol(t *testing.T) {
	for name, edit := range map[string]serviceEdit{
		"Local": local(32000), "UDP": ports(udp(53, 31053)), "TCP and UDP": ports(tcp(53, 31053), udp(53, 31053)),
		"Local with a class": together(local(32000), withClass),
	} {
		simulateClasses(t, name, func(r *rig) {
			r.placeEndpoint("web", "w1")
			r.provide("web", asNLB, edit)
			r.always(func() error {
				group := r.nlb("web").TargetGroups[0]
				hasHeader := group.Attributes["proxy_protocol_v2.enabled"] == "true"
				return errorIf(hasHeader && group.HealthCheck.Protocol == "HTTP", "kube-proxy gets the header")
			})
			for _, edit := range []serviceEdit{proxyProtocol, unannotate("proxy-protocol")} {
				r.editService("web", edit)
				r.sleep(3 * time.Minute)
				r.want(r.isServing("web"), r.conditionIs("web", "LoadBalancerSynced", "Synced", ""))
			}
		})
	}
	simulate(t, "shared probes", func(r *rig) {
		r.config.LoadBalancer.SharedProbe = true
		r.restart()
		r.provide("web", asNLB, proxyProtocol)
		r.want(r.isServing("web"))
	})
	simulate(t, "an inherited NLB on which it was turned on by hand", func(r *rig) {
		r.provide("web", asNLB, proxyProtocol, local(32000), annotate("profile", "compatible"))
		r.aws.Edit(func(account *fake.Snapshot) {
			for _, group := range account.TargetGroups {
				group.Attributes["proxy_protocol_v2.enabled"] = "true"
			}
		})
		r.whileDown("web", unannotate("profile"), withoutRecord)
		r.sleep(3 * time.Minute)
		r.want(r.isServing("web"))
	})
	simulate(t, "Local UDP has only the nodes with pods", func(r *rig) {
		r.placeEndpoint("web", "w1")
		r.provide("web", asNLB, proxyProtocol, local(32000), ports(udp(53, 31053)))
		r.want(r.isServing("web"), r.isTarget("web", "w1"), r.isOut("web", "w2"))
		r.placeEndpoint("web", "w2")
		r.within(2*time.Second, r.isTarget("web", "w2"), r.isOut("web", "w1"))
	})
	simulate(t, "an explicit check that cannot pass is refused", func(r *rig) {
		r.addService("web", asNLB, proxyProtocol, local(32000), annotate("healthcheck-protocol", "http"))
		r.quiet()
		r.want(r.loadBalancersAre(0), r.warned("SyncLoadBalancerFailed", "proxy protocol"))
	})
}

func TestAClassicChecksAPlainPortWithTCP(t *testing.T) {
	mixed := together(ports(tcp(80, 31080), tcp(8443, 31443)), annotate("ssl-cert", certificate),
		annotate("ssl-ports", "8443"), annotate("backend-protocol", "https"))
	checks := func(r *rig, want string) condition {
		return func() error {
			lb, _ := r.aws.Classic(r.balancerName("web"))
			return errorIf(lb.HealthCheck.Target != want, "the check is %s", lb.HealthCheck.Target)
		}
	}
	simulate(t, "a new one", func(r *rig) {
		r.provide("web", mixed)
		r.want(checks(r, "TCP:31080"))
	})
	simulate(t, "one from an earlier release keeps its check, with a Warning", func(r *rig) {
		r.provide("web", mixed)
		r.aws.EditClassic(r.balancerName("web"), func(lb *fake.Classic) { lb.HealthCheck.Target = "SSL:31080" })
		r.whileDown("web", withEarlierSettings)
		r.quiet()
		r.want(checks(r, "SSL:31080"), r.warned("DoubtfulSetting", "checked with SSL"))
	})
}

func TestAUDPPortIsCheckedOnKubeProxy(t *testing.T) {
	simulateClasses(t, "with a class", func(r *rig) {
		r.provide("web", withClass, ports(udp(53, 31053)))
		port := r.nlb("web").TargetGroups[0].HealthCheck.Port
		r.must(errorIf(port != "10256", "port %s is checked", port))
	})
	simulate(t, "or compatible warns", func(r *rig) {
		r.provide("web", asNLB, annotate("profile", "compatible"), ports(udp(53, 31053)))
		r.want(r.warned("DoubtfulSetting", "on its UDP port number"))
	})
}
