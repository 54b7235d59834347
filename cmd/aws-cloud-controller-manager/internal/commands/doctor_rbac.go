package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/providers/aws"
)

// grant is a rule of deploy/static-pod/rbac.yaml.
type grant struct {
	verbs, resource, subresource, namespace, name string
	// optionalFor is what is lost without a rule that the controller can do without.
	optionalFor string
}

const (
	leases         = "leases.coordination.k8s.io"
	bindings       = "targetgroupbindings.elbv2.k8s.aws"
	lbcLease       = "aws-load-balancer-controller-leader"
	metricsLogin   = "checking who reads /metrics"
	readinessGates = "readiness gates"
)

var commonGrants = []grant{
	{verbs: "get list watch patch", resource: "nodes"},
	{verbs: "patch", resource: "nodes", subresource: "status"},
	{verbs: "list watch patch", resource: "services"},
	{verbs: "patch", resource: "services", subresource: "status"},
	{verbs: "create patch", resource: "events"},
	{verbs: "create", resource: leases, namespace: metav1.NamespaceSystem},

	{
		verbs:       "list watch",
		resource:    "endpointslices.discovery.k8s.io",
		optionalFor: "pod targets, and following the endpoints of Local Services",
	},
	{
		verbs: "create patch", resource: "configmaps", namespace: metav1.NamespaceSystem, name: aws.InfoName,
		optionalFor: "commands without --cloud-config",
	},
	{verbs: "create", resource: "tokenreviews.authentication.k8s.io", optionalFor: metricsLogin},
	{verbs: "create", resource: "subjectaccessreviews.authorization.k8s.io", optionalFor: metricsLogin},
	{
		verbs:       "get list watch",
		resource:    "configmaps",
		namespace:   metav1.NamespaceSystem,
		name:        "extension-apiserver-authentication",
		optionalFor: metricsLogin,
	},
}

// podGrants are the rules of rbac-pods.yaml.
var podGrants = []grant{
	{verbs: "list watch", resource: "pods", optionalFor: readinessGates},
	{verbs: "patch", resource: "pods", subresource: "status", optionalFor: readinessGates},
}

// classGrants are the rules of rbac-classes.yaml.
var classGrants = []grant{
	{verbs: "list", resource: leases, name: lbcLease},
	{verbs: "list", resource: bindings},
}

// bindingGrants are the rules of rbac-bindings.yaml.
var bindingGrants = []grant{
	{verbs: "list watch patch", resource: bindings},
	{verbs: "patch", resource: bindings, subresource: "status"},
	{verbs: "list", resource: leases, name: lbcLease},
	{verbs: "get", resource: "configmaps", optionalFor: "taking over a shared target group"},
}

func leaseGrant(name string) grant {
	return grant{verbs: "get update", resource: leases, namespace: metav1.NamespaceSystem, name: name}
}

// grantsFor adds the rules that the cloud config calls for. environment may be nil.
func grantsFor(environment *aws.Environment) []grant {
	grants := slices.Concat(commonGrants, podGrants)
	if environment != nil && environment.Config.LoadBalancer.OnlyClasses {
		grants = append(grants, leaseGrant(aws.OnlyClassesLease))
	} else {
		grants = append(grants, leaseGrant(aws.DefaultLease), grant{verbs: "update delete", resource: "nodes"})
	}
	if environment == nil {
		return grants
	}
	if environment.Config.LoadBalancer.Bindings.Enabled {
		grants = append(grants, bindingGrants...)
	}
	if draining := environment.Config.Draining; draining.HoldNodes {
		grants = append(grants,
			grant{verbs: "list watch create delete", resource: "pods", namespace: draining.Namespace},
			grant{verbs: "get", resource: "namespaces", namespace: draining.Namespace, name: draining.Namespace})
	}
	if len(environment.Config.LoadBalancer.Classes) > 0 {
		grants = append(grants, classGrants...)
	}
	return grants
}

// checkRBAC returns the kubeconfig's own clients, or none if Kubernetes does not answer.
func checkRBAC(ctx context.Context, check *inspect.Check, o *options, as string, grants []grant) cluster {
	const connectionFix = "Pass a working kubeconfig to --kubeconfig."
	c, err := o.kubernetes()
	if err != nil {
		check.Add(inspect.Fail, err.Error(), connectionFix)
		return cluster{}
	}
	who := cmp.Or(as, "The kubeconfig's user")
	gatedPod := sync.OnceValue(func() string { return inspect.FindGatedPod(ctx, c.client) })
	for _, g := range grants {
		switch missing, err := g.missingVerbs(ctx, c.client, as); {
		case apierrors.IsForbidden(err) && as != "":
			check.Add(inspect.Fail, err.Error(),
				"Use a kubeconfig that may impersonate, or the controller's own without --as.")
			return c
		case err != nil:
			check.Add(inspect.Fail, err.Error(), connectionFix)
			return cluster{}
		case len(missing) > 0:
			g.addMissing(check, who, missing, gatedPod)
		}
	}
	check.Otherwise(who + " may do all that the controller does")
	return c
}

func (g grant) missingVerbs(ctx context.Context, client kubernetes.Interface, as string) (missing []string, err error) {
	resource := schema.ParseGroupResource(g.resource)
	for verb := range strings.FieldsSeq(g.verbs) {
		attributes := &authorizationv1.ResourceAttributes{
			Verb:        verb,
			Group:       resource.Group,
			Resource:    resource.Resource,
			Subresource: g.subresource,
			Namespace:   g.namespace,
			Name:        g.name,
		}
		review := &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}
		// Only the reviews impersonate, so the other checks can still read the cluster.
		request := client.AuthorizationV1().RESTClient().Post().Resource("selfsubjectaccessreviews").Body(review)
		if as != "" {
			request.SetHeader(authenticationv1.ImpersonateUserHeader, as)
		}
		if err := request.Do(ctx).Into(review); err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			missing = append(missing, verb)
		}
	}
	return missing, nil
}

func (g grant) addMissing(check *inspect.Check, who string, verbs []string, gatedPod func() string) {
	what, role := strings.TrimSuffix(g.resource+"/"+g.subresource, "/"), "ClusterRole"
	if g.name != "" {
		what += " named " + g.name
	}
	if g.namespace != "" {
		role = "Role in " + g.namespace
	}
	status, message := inspect.Fail, fmt.Sprintf("%s may not %s %s", who, strings.Join(verbs, ", "), what)
	if g.optionalFor == readinessGates && gatedPod() != "" {
		message += ", so the readiness gate of " + gatedPod() + " never opens"
	} else if g.optionalFor != "" {
		status, message = inspect.Warn, message+", which is for "+g.optionalFor
	}
	check.Add(status, message, "Add that to the controller's "+role+".")
}
