package commands

import (
	"io"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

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
		s.services, s.bindings = s.Services(), s.Bindings()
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
