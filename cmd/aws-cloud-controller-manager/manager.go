package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/instances/tagging"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/lease"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/providers/aws"
)

// The framework's defaults are one worker each and 20 requests a second.
const (
	serviceWorkers = 16
	nodeWorkers    = 32
	// Initialising a Node takes four requests, so 200 Nodes fit in the burst.
	kubeQPS   = 300
	kubeBurst = 800
)

// gcPercent is half of Go's default: the controller mostly waits, so it can spare time better than memory.
const gcPercent = 50

func newManagerCommand() (*cobra.Command, error) {
	opts, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		return nil, err
	}
	provider := opts.KubeCloudShared.CloudProvider
	provider.Name = aws.ProviderName
	opts.ServiceController.ConcurrentServiceSyncs = serviceWorkers
	opts.NodeController.ConcurrentNodeSyncs = nodeWorkers
	opts.Generic.ClientConnection.QPS, opts.Generic.ClientConnection.Burst = kubeQPS, kubeBurst

	var taggingFlags tagging.Flags
	var ownFlags cliflag.NamedFlagSets
	taggingFlags.AddTo(ownFlags.FlagSet("tagging controller"))

	command := app.NewCloudControllerManagerCommand(opts, mustBuildCloud,
		controllers(&taggingFlags), names.CCMControllerAliases(), ownFlags, wait.NeverStop)
	answerVersion(command)
	command.Use = program
	command.Long = "Runs Classic and Network Load Balancers for Services, " +
		"and keeps Nodes in step with their EC2 instances."
	command.PreRunE = func(*cobra.Command, []string) error {
		exitOnSignal()
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		provider.Name = cmp.Or(provider.Name, aws.ProviderName)
		if isEnabled(taggingController, opts.Generic.Controllers) {
			if err := taggingFlags.Validate(); err != nil {
				return err
			}
		}
		return checkProviderFlags(provider.Name, provider.CloudConfigFile)
	}
	return command, nil
}

func checkProviderFlags(name, configPath string) error {
	if name != aws.ProviderName {
		return fmt.Errorf("--cloud-provider must be %s or empty, not %q", aws.ProviderName, name)
	}
	if configPath == "" {
		return nil
	}
	// The framework answers a missing file with a stack dump.
	if _, err := os.Stat(configPath); err != nil {
		return fmt.Errorf("--cloud-config: %w", err)
	}
	return nil
}

// exitOnSignal does not use the framework's stop channel, which drains nothing
// and goes unheard during start-up. Every change to AWS can be resumed.
func exitOnSignal() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		klog.InfoS("Exiting", "signal", (<-signals).String())
		klog.FlushAndExit(klog.ExitFlushTimeout, 0)
	}()
}

// mustBuildCloud exits on failure, as the framework takes no error from it.
func mustBuildCloud(completed *config.CompletedConfig) cloudprovider.Interface {
	klog.InfoS("Starting "+program, "version", buildVersion())
	cloud, err := buildCloud(completed)
	if err != nil {
		klog.ErrorS(err, "Cannot start")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	return cloud
}

func buildCloud(completed *config.CompletedConfig) (*aws.Cloud, error) {
	shared := completed.ComponentConfig.KubeCloudShared
	registered, err := cloudprovider.InitCloudProvider(shared.CloudProvider.Name, shared.CloudProvider.CloudConfigFile)
	if err != nil {
		return nil, err
	}
	cloud, ok := registered.(*aws.Cloud)
	if !ok {
		return nil, fmt.Errorf("a %T is registered as %s", registered, aws.ProviderName)
	}
	election := &completed.ComponentConfig.Generic.LeaderElection
	election.ResourceName = cloud.Lease(election.ResourceName)
	var mayWrite func() error
	var leaseName string
	if election.LeaderElect {
		// The framework makes the election's client from this config, later.
		watch := lease.NewWatch(*election, clock.RealClock{})
		completed.Kubeconfig.Wrap(watch.Wrap)
		mayWrite, leaseName = watch.Check, election.ResourceNamespace+"/"+election.ResourceName
	}
	config := rest.AddUserAgent(rest.CopyConfig(completed.Kubeconfig), aws.ClientName)
	client, clientErr := kubernetes.NewForConfig(config)
	objects, objectsErr := metadata.NewForConfig(config)
	custom, customErr := dynamic.NewForConfig(config)
	if err := errors.Join(clientErr, objectsErr, customErr); err != nil {
		return nil, err
	}
	return cloud, cloud.Attach(context.Background(), aws.Process{
		ClusterName: shared.ClusterName, Informers: completed.SharedInformers, MayWrite: mayWrite, Lease: leaseName,
		Client: client, Metadata: objects, Dynamic: custom,
		ServiceController: isEnabled(names.ServiceLBController, completed.ComponentConfig.Generic.Controllers),
	})
}
