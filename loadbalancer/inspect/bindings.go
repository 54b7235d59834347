package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/bindingcontroller"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// Binding is a TargetGroupBinding.
type Binding = targetgroupbinding.Object

// BindingPrefix stands before a binding's name wherever a Service's could stand.
const BindingPrefix = event.BindingPrefix

// listBindings returns them in order. It returns nil only for a cluster without the CRD.
func listBindings(ctx context.Context, client dynamic.Interface, namespace string) ([]*Binding, error) {
	if client == nil {
		return nil, nil
	}
	found, err := listAll[unstructured.Unstructured](ctx,
		client.Resource(targetgroupbinding.Resource).Namespace(namespace).List)
	if err != nil {
		return nil, awsapi.Ignore(apierrors.IsNotFound, err)
	}
	objects := []*Binding{}
	for _, raw := range found {
		objects = append(objects, targetgroupbinding.From(raw))
	}
	slices.SortFunc(objects, func(a, b *Binding) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return objects, nil
}

// Bindings returns those that this controller serves, or will once the AWS Load Balancer Controller has stopped.
func (i *Inspector) Bindings() []*Binding {
	return slices.DeleteFunc(i.kube.TargetGroupBindings(metav1.NamespaceAll), (*Binding).IsForAService)
}

// Binding returns one of Bindings, or an error that says why it is none.
func (i *Inspector) Binding(key types.NamespacedName) (*Binding, error) {
	switch object := i.kube.TargetGroupBinding(key); {
	case !i.kube.Config.Bindings.Enabled:
		return nil, errors.New("TargetGroupBindings are not served, as [TargetGroupBindings] Enabled is off")
	case object == nil:
		return nil, fmt.Errorf("there is no TargetGroupBinding %q in namespace %q", key.Name, key.Namespace)
	case object.IsForAService():
		return nil, fmt.Errorf("the binding %s is served through its Service, %s", key,
			object.Labels[targetgroupbinding.ServiceLabel])
	default:
		return object, nil
	}
}

func (i *Inspector) lbcServesBindings() bool {
	return i.kube.LBC() != nil && i.kube.LBC().ServesBindings
}

func (i *Inspector) bindingWarnings() []string {
	if i.lbcServesBindings() {
		return []string{"a running AWS Load Balancer Controller serves this binding, so it is left alone"}
	}
	return nil
}

// ExplainBindings returns the verdicts for each binding.
func (i *Inspector) ExplainBindings(ctx context.Context, objects []*Binding) (all []Explanation) {
	for n, preview := range bindingcontroller.PreviewAll(ctx, i.reconciler.Targets, objects, binding.Health) {
		explanation := Explanation{
			Service: event.FullNameOf(objects[n]), Kind: "target group", LoadBalancer: objects[n].GroupName(),
			Nodes: []NodeVerdict{}, Warnings: i.bindingWarnings(),
		}
		if preview.Err != nil {
			explanation.Error = awsapi.Brief(preview.Err).Error()
		}
		if preview.Evaluation != nil {
			explanation.add(preview.Evaluation)
			for _, group := range preview.Observed.Groups {
				port := balancer.Port{Number: cmp.Or(group.ServicePort, group.Port), TargetGroup: group}
				explanation.Ports = append(explanation.Ports, i.healthOf(port, &preview.Preview))
			}
		}
		all = append(all, explanation)
	}
	return all
}

// PreviewBindings returns what a sync of each binding would do.
func (i *Inspector) PreviewBindings(ctx context.Context, objects []*Binding) (all []Preview) {
	for n, found := range bindingcontroller.PreviewAll(ctx, i.reconciler.Targets, objects, 0) {
		preview := Preview{Service: event.FullNameOf(objects[n]), Steps: []Step{}, Warnings: i.bindingWarnings()}
		if found.Err != nil {
			preview.Error = awsapi.Brief(found.Err).Error()
		}
		if found.Evaluation != nil {
			preview.addSteps(found.Steps, found.Targets)
			preview.addWarnings(found.TargetWarnings(nil))
		}
		all = append(all, preview)
	}
	return all
}

// AppliedBindings returns the bindings that applying the manifests would leave.
func (i *Inspector) AppliedBindings(manifests []*Binding) (objects []*Binding, notes []string) {
	for _, manifest := range manifests {
		object := *manifest
		object.UID, object.CreationTimestamp = types.UID("new-"+object.Key().String()), metav1.Now()
		if live := i.kube.TargetGroupBinding(object.Key()); live != nil {
			object.ObjectMeta, object.Status = live.ObjectMeta, live.Status
		}
		if i.kube.Config.Bindings.Enabled {
			objects = append(objects, &object)
		} else {
			notes = append(notes, event.FullNameOf(&object)+" is skipped: [TargetGroupBindings] Enabled is off")
		}
	}
	return objects, notes
}

// LintBinding returns what is wrong with a binding, as far as it tells by itself.
func LintBinding(object *Binding, config cloudconfig.Config) error {
	settings := config.LoadBalancer
	if !settings.Bindings.Enabled {
		// Without the controller's config, any role may be listed.
		settings.Bindings.Roles = []cloudconfig.NamespaceRole{{Namespace: object.Namespace, ARN: object.Role().ARN}}
	}
	return cmp.Or(object.CheckGroup(settings.Bindings), object.CheckTargets(settings))
}

// checkBindings fails a takeover that leaves a binding with nobody to follow its pods and nodes.
func (c checkup) checkBindings(ctx context.Context, check *Check) error {
	if c.reconciler == nil {
		return nil
	}
	var names []string
	for _, object := range c.bindings {
		if !object.IsForAService() {
			names = append(names, object.Key().String())
		}
	}
	const enable = "Set [TargetGroupBindings] Enabled, as docs/target-group-bindings.md says"
	switch lbc := c.kube.LBC(); {
	case c.kube.Config.Bindings.Enabled && c.bindings == nil && !c.bindingsAreHidden:
		check.Add(Fail, "TargetGroupBindings are enabled, but the cluster lacks their CRD", "Apply crd-bindings.yaml.")
	case len(names) == 0 || lbc == nil:
	case c.kube.Config.Bindings.Enabled:
		for _, preview := range c.PreviewBindings(ctx, c.Bindings()) {
			if preview.Error != "" {
				check.Add(Fail, preview.Service+" cannot be served", preview.Error)
			}
		}
		check.Otherwise(fmt.Sprintf("TargetGroupBindings: %d, and each can be served", len(names)))
	case !lbc.Running:
		check.addFor(names, Fail, "Nobody serves these TargetGroupBindings", enable+".")
	case len(c.kube.Config.Classes) > 0:
		check.addFor(names, Warn, "Only the AWS Load Balancer Controller serves these TargetGroupBindings",
			enable+", before you stop it.")
	}
	return nil
}
