package commands

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

// selection is the Services and the TargetGroupBindings that a command is about.
type selection struct {
	*inspect.Inspector
	// namespace is the kubeconfig's.
	namespace string
	services  []*v1.Service
	bindings  []*inspect.Binding
}

const allNamespaces = "all-namespaces"

func addNamespaceScope(command *cobra.Command) {
	command.Flags().BoolP(allNamespaces, "A", false, "Take every namespace, which is the default unless -n is given")
}

// selectObjects reads the cluster, and returns the object that args name, or all.
func selectObjects(command *cobra.Command, options *options, args []string) (s selection, err error) {
	connection, err := options.connect(command)
	if err != nil {
		return s, err
	}
	s.namespace = connection.namespace
	if s.Inspector, err = inspect.New(command.Context(), connection.view); err != nil {
		return s, err
	}
	if len(args) == 0 {
		isElsewhere := func(object metav1.Object) bool {
			everywhere, _ := command.Flags().GetBool(allNamespaces) // It fails only for an unknown flag.
			return command.Flags().Changed("namespace") && !everywhere && object.GetNamespace() != s.namespace
		}
		s.services = slices.DeleteFunc(s.Services(), func(service *v1.Service) bool { return isElsewhere(service) })
		s.bindings = slices.DeleteFunc(s.Bindings(), func(object *inspect.Binding) bool { return isElsewhere(object) })
		return s, nil
	}
	key, isBinding := objectKey(args[0], s.namespace), false
	if key.Name, isBinding = strings.CutPrefix(key.Name, inspect.BindingPrefix); isBinding {
		object, err := s.Binding(key)
		s.bindings = []*inspect.Binding{object}
		return s, err
	}
	service, err := s.Service(key)
	s.services = []*v1.Service{service}
	return s, err
}

// apply selects the objects of the manifests instead, as they would be once applied.
func (s *selection) apply(found manifests, notesTo io.Writer) error {
	if err := found.inNamespace(s.namespace); err != nil {
		return err
	}
	var notes, more []string
	s.services, notes = s.Applied(found.services)
	s.bindings, more = s.AppliedBindings(found.bindings)
	for _, note := range append(notes, more...) {
		paragraph(notesTo, "Note: ", note)
	}
	return nil
}
