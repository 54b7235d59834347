package commands

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cloud-provider/app"
	"k8s.io/cloud-provider/names"
	controllermanager "k8s.io/controller-manager/app"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/iam"
)

//go:generate sh -c "go run ../.. iam-policy >../../../../deploy/iam/policy.json"
//go:generate sh -c "go run ../.. iam-policy --read-only >../../../../deploy/iam/read-only.json"

type policyFlags struct {
	*options
	clusterID, clusterCIDR                      string
	controllers, with, without                  []string
	routes, tagConditions, assumeRole, readOnly bool
}

func newIAMPolicy() *cobra.Command {
	command := &cobra.Command{
		Use: "iam-policy", Short: "Print the least IAM policy for the enabled features", Args: cobra.NoArgs,
		Long: `Print, as JSON, the least IAM policy for a controller with this cloud config
and these flags. It contacts neither Kubernetes nor AWS.

Features, for --with and --without (* is in the policy by default):
` + featureList(),
		Example: `  # For the default controllers, with deletes limited to one cluster
  PROGRAM iam-policy --cluster-id prod >policy.json

  # With pod routes and the tagging controller
  PROGRAM iam-policy --cloud-config cloud.conf \
    --cluster-cidr 100.96.0.0/11 --controllers '*,tagging'

  # With Fargate nodes, and no right to remove tags
  PROGRAM iam-policy --with fargate --without tag-removal`,
	}
	p, flags := policyFlags{options: addOptions(command)}, command.Flags()
	// These are taken so that one set of flags serves every command.
	for _, unused := range []string{"kubeconfig", "context", "namespace", "cluster-name"} {
		flags.Lookup(unused).Hidden = true
	}
	flags.Lookup("cloud-config").Usage = "The controller's cloud config file"
	flags.StringVar(&p.clusterID, "cluster-id", "",
		"The ID in the tag kubernetes.io/cluster/ID, if the cloud config has none")
	flags.StringSliceVar(&p.controllers, "controllers", []string{"*"}, "The controller's --controllers")
	flags.BoolVar(&p.routes, "configure-cloud-routes", true, "The controller's --configure-cloud-routes")
	flags.StringVar(&p.clusterCIDR, "cluster-cidr", "", "The controller's --cluster-cidr; routes are off without it")
	flags.StringSliceVar(&p.with, "with", nil, "Features to add")
	flags.StringSliceVar(&p.without, "without", nil, "Features to leave out")
	flags.BoolVar(&p.tagConditions, "tag-conditions", true, "Limit destructive actions to tagged resources")
	flags.BoolVar(&p.assumeRole, "assume-role", false,
		"Print the policy of the credentials that assume RoleARN, instead of the role's")
	flags.BoolVar(&p.readOnly, "read-only", false,
		"Print the policy that explain, plan and orphans need, for on-call staff and CI")
	command.RunE = func(command *cobra.Command, _ []string) error {
		policy, notes, err := p.policy()
		if err != nil {
			return err
		}
		for _, note := range notes {
			paragraph(command.ErrOrStderr(), "note: ", note)
		}
		return printJSON(command.OutOrStdout(), policy)
	}
	return command
}

func featureList() string {
	usual, _ := iam.Setup{Services: true}.Features() // Only a name can be wrong.
	var list strings.Builder
	for _, feature := range iam.Features() {
		mark := " "
		if slices.ContainsFunc(usual, func(f iam.Feature) bool { return f.Name == feature.Name }) {
			mark = "*"
		}
		paragraph(&list, fmt.Sprintf("  %s %-25s", mark, feature.Name), feature.Buys)
	}
	return list.String()
}

func (p *policyFlags) policy() (policy iam.Policy, notes []string, err error) {
	if p.readOnly {
		return iam.ReadOnlyPolicy(), nil, nil
	}
	config, notes, err := p.config()
	if err != nil {
		return policy, nil, err
	}
	setup, err := p.setup()
	if err != nil {
		return policy, nil, err
	}
	setup.Services = setup.Services || config.LoadBalancer.OnlyClasses
	setup.Classes = setup.Services && len(config.LoadBalancer.Classes) > 0
	setup.Bindings = setup.Services && config.LoadBalancer.Bindings.Enabled
	features, err := setup.Features()
	switch role := config.Access.RoleARN; {
	case err != nil:
		return policy, nil, err
	case p.assumeRole && role == "":
		return policy, nil, errors.New("--assume-role needs a --cloud-config with RoleARN")
	case p.assumeRole:
		return iam.AssumeRolePolicy(role), notes, nil
	case role != "":
		notes = append(notes,
			"This policy is for "+role+". Add --assume-role for that of the credentials that assume it.")
	}
	if config.Cluster.ID == "" && p.tagConditions {
		notes = append(notes, "Deletes are not limited to one cluster; pass --cluster-id for that.")
	}
	scope := iam.Scope{
		ClusterID:    config.Cluster.ID,
		VPCID:        config.Cluster.VPCID,
		RouteTableID: config.RouteTableID,
		Untagged:     !p.tagConditions,
		Classes:      setup.Classes,
		Bindings:     config.LoadBalancer.Bindings,
	}
	return iam.NewPolicy(features, scope), notes, nil
}

// config reads the cloud config, and discovers nothing.
func (p *policyFlags) config() (config cloudconfig.Config, notes []string, err error) {
	if config, notes, err = readConfig(p.cloudConfig); err != nil {
		return config, nil, err
	}
	// The flag is held to the file's rules.
	text := fmt.Sprintf("[Global]\nKubernetesClusterID = %q\n", p.clusterID)
	flagged, _, err := cloudconfig.Read(strings.NewReader(text))
	switch id := flagged.Cluster.ID; {
	case err != nil:
		return config, nil, fmt.Errorf("--cluster-id: %w", err)
	case config.Cluster.ID == "":
		config.Cluster.ID = id
	case id != "" && id != config.Cluster.ID:
		return config, nil, fmt.Errorf("--cluster-id is %q, but the cloud config has %q", id, config.Cluster.ID)
	}
	return config, notes, nil
}

func (p *policyFlags) setup() (iam.Setup, error) {
	known := slices.Concat([]string{"*"}, app.ControllerNames(app.DefaultInitFuncConstructors),
		app.ControllersDisabledByDefault.List())
	var listed []string
	for _, item := range tidied(p.controllers) {
		name := strings.TrimPrefix(item, "-")
		if canonical, isAlias := names.CCMControllerAliases()[name]; isAlias {
			item = strings.TrimSuffix(item, name) + canonical
		} else if !slices.Contains(known, name) {
			return iam.Setup{}, fmt.Errorf("--controllers: %q is not one of: %s", name, strings.Join(known, ", "))
		}
		listed = append(listed, item)
	}
	enabled := func(name string) bool {
		return controllermanager.IsControllerEnabled(name, app.ControllersDisabledByDefault, listed)
	}
	return iam.Setup{
		Services: enabled(names.ServiceLBController), Tagging: enabled("tagging"),
		Routes: enabled(names.NodeRouteController) && p.routes && strings.TrimSpace(p.clusterCIDR) != "",
		With:   tidied(p.with), Without: tidied(p.without),
	}, nil
}

// tidied drops a list's blanks, empty items and capitals.
func tidied(items []string) []string {
	return strings.Fields(strings.ToLower(strings.Join(items, " ")))
}
