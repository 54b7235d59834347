// Package commands holds the subcommands, which work whether or not a controller is running.
package commands

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/providers/aws"
)

// Exit codes, as kubectl diff has them.
const (
	exitFound = 1
	exitError = 2
)

// exitCode ends a command that has said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// New returns the subcommands, under a root of their own: the controller
// manager's would give them its help, its flags and its logging.
func New(program string) *cobra.Command {
	root := &cobra.Command{
		Use:           strings.ReplaceAll(program, " ", "-"),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: program},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newStatus(), newExplain(), newPlan(), newLint(), newDoctor(), newOrphans(), newDrain(),
		newHold(), newIAMPolicy())
	for _, command := range root.Commands() {
		command.Example = strings.ReplaceAll(command.Example, "PROGRAM", program)
	}
	wrapped := fmt.Sprint("FlagUsagesWrapped ", pageWidth)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "FlagUsages", wrapped))
	return root
}

// Run runs the subcommand that the arguments name, and returns the process's exit code.
func Run(ctx context.Context, root *cobra.Command, args []string) int {
	// The controller's log would drown a command's answer.
	klog.SetLogger(logr.Discard())
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if code, said := errors.AsType[exitCode](err); said || err == nil {
		return int(code)
	}
	fmt.Fprintln(root.ErrOrStderr(), "error:", printable(err.Error()))
	return exitError
}

// options are the flags that all commands take.
type options struct {
	kubeconfig, cloudConfig, clusterName string
	overrides                            clientcmd.ConfigOverrides
	output                               outputFormat
	// reviewsAs says that --as names whose RBAC to check, and that nothing else is done as that user.
	reviewsAs bool
}

type outputFormat struct{ json bool }

func (f *outputFormat) String() string { return "" }
func (f *outputFormat) Type() string   { return "json" }

func (f *outputFormat) Set(value string) error {
	if f.json = strings.EqualFold(value, "json"); !f.json {
		return errors.New("the only format is json")
	}
	return nil
}

func addOptions(command *cobra.Command) *options {
	o, flags := addKubernetesOptions(command), command.Flags()
	flags.StringVar(&o.cloudConfig, "cloud-config", "",
		"The controller's cloud config file; by default it is read from the cluster")
	flags.StringVar(&o.clusterName, "cluster-name", "",
		"The controller's --cluster-name; by default from the cluster, or kubernetes")
	return o
}

func addKubernetesOptions(command *cobra.Command) *options {
	o, flags := &options{}, command.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "",
		"The kubeconfig; by default $KUBECONFIG, ~/.kube/config or the pod's ServiceAccount")
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&o.overrides, kubectl, clientcmd.RecommendedConfigOverrideFlags(""))
	kubectl.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "context" && flag.Name != "namespace" })
	flags.AddFlagSet(kubectl)
	flags.VarP(&o.output, "output", "o", "Print JSON")
	return o
}

// cluster is a command's way to Kubernetes.
type cluster struct {
	client  kubernetes.Interface
	dynamic dynamic.Interface
	// namespace is for names that have none.
	namespace string
}

func (o *options) kubernetes() (c cluster, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	overrides := o.overrides
	if o.reviewsAs {
		overrides.AuthInfo.Impersonate = ""
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return c, errors.New("no kubeconfig was found; pass --kubeconfig or set KUBECONFIG")
	} else if err != nil {
		return c, err
	}
	config.Timeout, config.QPS, config.Burst = cmp.Or(config.Timeout, time.Minute), 50, 100
	if c.namespace, _, err = loader.Namespace(); err != nil {
		return c, err
	}
	client, clientErr := kubernetes.NewForConfig(config)
	custom, customErr := dynamic.NewForConfig(config)
	if err := cmp.Or(clientErr, customErr); err != nil {
		return c, err
	}
	return cluster{client, custom, c.namespace}, nil
}

// environment reads the cloud config, and discovers what it leaves out. file is nil without --cloud-config.
func (o *options) environment(
	command *cobra.Command, client kubernetes.Interface, file io.Reader,
) (*aws.Environment, error) {
	ctx := command.Context()
	published, err := aws.ReadPublished(ctx, client)
	if err != nil {
		return nil, err
	}
	o.clusterName = cmp.Or(o.clusterName, published.ClusterName)
	if file != nil {
		return aws.Load(ctx, file, client)
	}
	environment, err := published.Connect(ctx, client)
	if err == nil && !published.Exists {
		paragraph(command.ErrOrStderr(), "Note: ",
			"the cluster publishes no cloud config, so the defaults are assumed; pass --cloud-config if it has one")
	}
	return environment, inspect.WithRoleAdvice(err)
}

// readConfig discovers nothing. Without a path it returns the defaults.
func readConfig(path string) (config cloudconfig.Config, notes []string, err error) {
	var source io.Reader
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return config, nil, fmt.Errorf("--cloud-config: %w", err)
		}
		defer file.Close()
		source = file
	}
	if config, notes, err = cloudconfig.Read(source); err != nil {
		return config, nil, fmt.Errorf("--cloud-config: %w", err)
	}
	return config, notes, nil
}

// connection is a command's way to the cluster and to AWS.
type connection struct {
	view        inspect.View
	environment *aws.Environment
	namespace   string
}

func (o *options) connect(command *cobra.Command) (*connection, error) {
	c, err := o.kubernetes()
	if err != nil {
		return nil, err
	}
	var file io.Reader
	if o.cloudConfig != "" {
		opened, err := os.Open(o.cloudConfig)
		if err != nil {
			return nil, fmt.Errorf("--cloud-config: %w", err)
		}
		defer opened.Close()
		file = opened
	}
	environment, err := o.environment(command, c.client, file)
	if err != nil {
		return nil, err
	}
	return &connection{
		environment: environment, namespace: c.namespace, view: o.view(command, c, environment),
	}, nil
}

func (o *options) view(
	command *cobra.Command, c cluster, environment *aws.Environment,
) inspect.View {
	return inspect.View{
		AWS: environment.AWS.Read, Kubernetes: c.client, Dynamic: c.dynamic, Cluster: environment.Cluster,
		Config:      environment.Config,
		ClusterName: cmp.Or(o.clusterName, "kubernetes"), Progress: progress(command.ErrOrStderr()),
	}
}

// objectKey reads NS/NAME, or NAME in the given namespace. The name of a binding has inspect.BindingPrefix.
func objectKey(arg, namespace string) types.NamespacedName {
	given, name, qualified := strings.Cut(arg, "/")
	if !qualified || given+"/" == inspect.BindingPrefix {
		given, name = "", arg
	}
	return types.NamespacedName{Namespace: cmp.Or(given, namespace), Name: name}
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
