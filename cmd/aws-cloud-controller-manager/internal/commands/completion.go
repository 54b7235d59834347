package commands

import (
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

// An error leaves nothing to offer: a shell has no place to show it.

func (o *options) completeService(
	command *cobra.Command, args []string, _ string,
) (names []string, _ cobra.ShellCompDirective) {
	if c, err := o.kubernetes(); err == nil && len(args) == 0 {
		statuses, _ := inspect.Statuses(command.Context(), c.client, c.dynamic, nil, c.namespace)
		for _, status := range statuses {
			names = append(names, status.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (o *options) completeNode(
	command *cobra.Command, _ []string, _ string,
) (names []string, _ cobra.ShellCompDirective) {
	c, err := o.kubernetes()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if nodes, err := c.client.CoreV1().Nodes().List(command.Context(), metav1.ListOptions{}); err == nil {
		for _, node := range nodes.Items {
			names = append(names, node.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
