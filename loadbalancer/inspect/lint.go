package inspect

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Lint returns why the controller would not make a load balancer for a new Service, and what it would only warn of,
// as far as the Service alone tells. A class counts as ours unless the config lists others.
func Lint(manifest *v1.Service, config cloudconfig.Config) (problems, warnings []string) {
	service, settings := manifest.DeepCopy(), config.LoadBalancer
	if len(settings.Classes) == 0 {
		settings.Classes = []string{cloudconfig.LBCClass}
	}
	if !spec.WantsLoadBalancer(service, settings) {
		return nil, nil
	}
	taken := sets.New(service.Spec.HealthCheckNodePort)
	for _, port := range service.Spec.Ports {
		taken.Insert(port.NodePort)
	}
	allocateNodePorts(service, taken, true)
	config.Cluster.ID = cmp.Or(config.Cluster.ID, "unknown")
	wanted := spec.Parse(service, settings, config.Cluster)
	if wanted.HandedOver() {
		return nil, nil
	}
	problems = slices.Concat(wanted.Problems, wanted.CreationProblems)
	if err := securitygroup.Ingress(wanted).CheckLimit(nil, settings.RulesPerSecurityGroup); err != nil &&
		wanted.SecurityGroups.Own {
		problems = append(problems, err.Error())
	}
	if err := wanted.CheckWithoutGroup(); err != nil && !wanted.SecurityGroups.Own &&
		len(wanted.SecurityGroups.Given) == 0 {
		problems = append(problems, err.Error())
	}
	for _, warning := range wanted.Warnings {
		if !slices.ContainsFunc(problems,
			func(problem string) bool { return strings.HasPrefix(problem, warning.Message) }) {
			warnings = append(warnings, warning.Message)
		}
	}
	return problems, warnings
}
