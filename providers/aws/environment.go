package aws

import (
	"context"
	"fmt"
	"io"
	"strings"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
)

// Environment is a cluster's AWS side. It needs neither the framework nor Kubernetes.
type Environment struct {
	Config    cloudconfig.Config
	AWS       awsapi.Clients
	Cluster   awsapi.Cluster
	Inventory *inventory.Inventory
	Clock     clock.WithTicker

	configText string
}

// Load reads a cloud config, which may be nil, and discovers what it leaves out.
// With a region, a VPC and a cluster ID in the file, it makes no call.
func Load(ctx context.Context, configFile io.Reader) (*Environment, error) {
	logger := klog.FromContext(ctx)
	var text strings.Builder
	if configFile != nil {
		configFile = io.TeeReader(configFile, &text)
	}
	config, notes, err := cloudconfig.Read(configFile)
	for _, note := range notes {
		logger.Info("Cloud config: " + note)
	}
	if err != nil {
		return nil, fmt.Errorf("cloud config: %w", err)
	}
	environment, err := newEnvironment(ctx, config, awsapi.OwnIdentity)
	if err == nil {
		environment.configText = text.String()
	}
	return environment, err
}

func newEnvironment(ctx context.Context, config cloudconfig.Config, someInstance identify) (*Environment, error) {
	logger := klog.FromContext(ctx)
	clients, cluster, err := connect(ctx, config.Access, config.Cluster, someInstance)
	if err != nil {
		return nil, err
	}
	for _, override := range config.Access.Overrides {
		if !override.AppliesIn(cluster.Region) {
			logger.Info("Cloud config: a ServiceOverride for another region is ignored", "service", override.Service,
				"region", override.Region)
		}
	}
	logger.Info("Found the cluster", "clusterID", cluster.ID, "region", cluster.Region, "vpc", cluster.VPCID)
	realClock := clock.RealClock{}
	return &Environment{
		Config: config, AWS: clients, Cluster: cluster, Clock: realClock,
		Inventory: inventory.New(clients.Read.EC2, cluster, realClock),
	}, nil
}
