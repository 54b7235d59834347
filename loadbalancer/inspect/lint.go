package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/suggest"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Severity grades what lint has found.
type Severity string

// The severities. A note says what was not checked.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityNote    Severity = "note"
)

// The codes that no event has as its reason. Users silence findings by them: never change one.
const (
	CodeInvalid          = "Invalid"
	codeSkipped          = "Skipped"
	codeUnknownAttribute = "UnknownAttribute"
	codeUnknownTLSPolicy = "UnknownTLSPolicy"
)

// LintFinding is one thing about a manifest. Its JSON is a stable format.
type LintFinding struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"`
	Message  string   `json:"message"`
}

// Lint returns why the controller would not make a load balancer for a new Service, and what it would only warn of,
// as far as the Service alone tells. A class counts as ours unless the config lists others.
func Lint(manifest *v1.Service, config cloudconfig.Config) (findings []LintFinding) {
	service, settings := manifest.DeepCopy(), config.LoadBalancer
	if len(settings.Classes) == 0 {
		settings.Classes = []string{cloudconfig.LBCClass}
	}
	if why := whyNotServed(service, settings); why != "" {
		return lintSkipped(service, settings.Classes, why)
	}
	taken := sets.New(service.Spec.HealthCheckNodePort)
	for _, port := range service.Spec.Ports {
		taken.Insert(port.NodePort)
	}
	allocateNodePorts(service, taken, true)
	config.Cluster.ID = cmp.Or(config.Cluster.ID, "unknown")
	wanted := spec.Parse(service, settings, config.Cluster)
	problems := slices.Concat(wanted.Problems, wanted.CreationProblems)
	if err := securitygroup.Ingress(wanted).CheckLimit(nil, settings.RulesPerSecurityGroup); err != nil &&
		wanted.SecurityGroups.Own {
		problems = append(problems, err.Error())
	}
	if err := wanted.CheckWithoutGroup(); err != nil && !wanted.SecurityGroups.Own &&
		len(wanted.SecurityGroups.Given) == 0 {
		problems = append(problems, err.Error())
	}
	for _, problem := range problems {
		findings = append(findings, LintFinding{SeverityError, CodeInvalid, problem})
	}
	for _, warning := range wanted.Warnings {
		if !slices.ContainsFunc(problems,
			func(problem string) bool { return strings.HasPrefix(problem, warning.Message) }) {
			findings = append(findings, LintFinding{SeverityWarning, string(warning.Reason), warning.Message})
		}
	}
	return slices.Concat(findings, lintAttributes(wanted), lintTLSPolicy(wanted))
}

// slipEdits is how far a name may be from a known one and still be taken for a slip.
const slipEdits = 3

func lintSkipped(service *v1.Service, classes []string, why string) []LintFinding {
	if service.Spec.Type != v1.ServiceTypeLoadBalancer {
		return nil
	}
	finding := LintFinding{SeverityNote, codeSkipped, "skipped, as " + why}
	if class := service.Spec.LoadBalancerClass; class != nil {
		if _, edits := suggest.Nearest(*class, classes); edits <= slipEdits {
			finding.Severity = SeverityError
		}
	}
	return []LintFinding{finding}
}

// lintAttributes only warns of a key that is like no other, since AWS adds new ones.
func lintAttributes(wanted *spec.Spec) (findings []LintFinding) {
	check := func(annotation string, attributes spec.Attributes, known []string) {
		for _, key := range slices.Sorted(maps.Keys(attributes)) {
			nearest, edits := suggest.Nearest(key, known)
			finding := LintFinding{SeverityWarning, codeUnknownAttribute,
				fmt.Sprintf("annotation %s: the key %.100q is not known; the nearest is %s", annotation, key, nearest)}
			if edits <= slipEdits {
				finding.Severity = SeverityError
			}
			if !slices.Contains(known, key) && !slices.Contains(findings, finding) {
				findings = append(findings, finding)
			}
		}
	}
	ofLoadBalancer, ofListener, ofTargetGroup := nlb.KnownAttributes()
	check("attributes", wanted.Attributes, ofLoadBalancer)
	for _, listener := range wanted.Listeners {
		check(fmt.Sprintf("listener-attributes.%s-%d", listener.Protocol, listener.Port), listener.Attributes,
			ofListener)
		check("target-group-attributes", listener.TargetGroupAttributes, ofTargetGroup)
	}
	return findings
}

func lintTLSPolicy(wanted *spec.Spec) []LintFinding {
	known := spec.KnownTLSPolicies(wanted.Kind)
	if wanted.TLSPolicy == "" || slices.Contains(known, wanted.TLSPolicy) {
		return nil
	}
	nearest, _ := suggest.Nearest(wanted.TLSPolicy, known)
	return []LintFinding{{SeverityError, codeUnknownTLSPolicy, fmt.Sprintf("annotation ssl-negotiation-policy: %s is "+
		"not known for a load balancer of kind %s; the nearest is %s", wanted.TLSPolicy, wanted.Kind, nearest)}}
}
