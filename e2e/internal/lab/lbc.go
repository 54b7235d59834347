package lab

import (
	"fmt"
	"os"
	"path/filepath"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StartLBC runs the AWS Load Balancer Controller that the variable LBC names, with the definitions in the file
// that LBC_CRDS names. Its webhooks are not registered. It listens on every address, so give it a network namespace.
func (l *Lab) StartLBC() *Process {
	l.t.Helper()
	l.Apply(os.Getenv("LBC_CRDS"))
	l.WaitUntil("its definitions", func() error { return try(l.bindings().List(l.ctx, metav1.ListOptions{})).err })
	certificate, key := l.WriteFile(l.authority.issue(l.t, "webhook")), l.WriteFile(l.authority.keyPEM)
	return l.Start(nil, os.Getenv("LBC"), "--kubeconfig="+l.Kubeconfig("lbc", "system:masters"),
		"--cluster-name="+l.ClusterID, "--aws-region="+Region, "--aws-vpc-id="+l.VPC,
		"--leader-election-namespace=kube-system", "--metrics-bind-addr=0",
		"--health-probe-bind-addr="+loopback(FreePort(l.t)),
		fmt.Sprint("--webhook-bind-port=", FreePort(l.t)), "--webhook-cert-dir="+l.dir,
		"--webhook-cert-file="+filepath.Base(certificate), "--webhook-key-file="+filepath.Base(key),
		"--enable-shield=false", "--enable-waf=false", "--enable-wafv2=false")
}

// LBCGates returns those that its webhook would give the pods of a Service.
func (l *Lab) LBCGates(service *v1.Service) (gates []v1.PodReadinessGate) {
	l.t.Helper()
	for _, listener := range l.NLB(service).Listeners {
		gates = append(gates, v1.PodReadinessGate{
			ConditionType: v1.PodConditionType("target-health.elbv2.k8s.aws/" + *listener.Group.TargetGroupName),
		})
	}
	return gates
}
