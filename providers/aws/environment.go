package aws

import (
	"context"
	"fmt"
	"io"
	"strings"

	"k8s.io/client-go/kubernetes"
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

// Load reads a cloud config, which may be nil, and discovers what it leaves out: from a Node, or without a client
// from this process's instance. With a region, a VPC and a cluster ID in the file, it makes no call.
func Load(ctx context.Context, file io.Reader, client kubernetes.Interface) (*Environment, error) {
	config, err := readConfig(ctx, file)
	if err != nil {
		return nil, err
	}
	if client == nil {
		return config.connect(ctx, ownInstance)
	}
	return config.connect(ctx, someNodeOf(client))
}

// configFile is a cloud config with its text.
type configFile struct {
	cloudconfig.Config
	text string
}

func readConfig(ctx context.Context, file io.Reader) (configFile, error) {
	var text strings.Builder
	if file != nil {
		file = io.TeeReader(file, &text)
	}
	config, notes, err := cloudconfig.Read(file)
	for _, note := range notes {
		klog.FromContext(ctx).Info("Cloud config: " + note)
	}
	if err != nil {
		return configFile{}, fmt.Errorf("cloud config: %w", err)
	}
	return configFile{config, text.String()}, nil
}

func (f configFile) connect(ctx context.Context, someInstance identify) (*Environment, error) {
	config := f.Config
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
		Config: config, AWS: clients, Cluster: cluster, Clock: realClock, configText: f.text,
		Inventory: inventory.New(clients.Read.EC2, cluster, realClock),
	}, nil
}
