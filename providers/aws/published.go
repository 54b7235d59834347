package aws

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

// InfoName is that of the ConfigMap in kube-system from which commands learn how the controller is set up.
const InfoName = "aws-elb-info"

// The keys of that ConfigMap. They are stored: never change one.
const (
	cloudConfigKey = "cloud.conf"
	regionKey      = "region"
	vpcKey         = "vpc"
	clusterIDKey   = "clusterID"
	clusterNameKey = "clusterName"
	leaseKey       = "lease"
)

// publish writes the ConfigMap, if RBAC allows that. The controller itself does not need it.
func (e *Environment) publish(ctx context.Context, process Process) {
	info := applyv1.ConfigMap(InfoName, metav1.NamespaceSystem).WithData(map[string]string{
		cloudConfigKey: e.configText,
		regionKey:      e.Cluster.Region,
		vpcKey:         e.Cluster.VPCID,
		clusterIDKey:   e.Cluster.ID,
		clusterNameKey: process.ClusterName,
		leaseKey:       process.Lease,
	})
	_, err := process.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).
		Apply(ctx, info, metav1.ApplyOptions{FieldManager: "aws-cloud-controller-manager", Force: true})
	if err != nil && !apierrors.IsForbidden(err) {
		klog.ErrorS(err, "Commands will need --cloud-config")
	}
}

// Published is what a controller has said of its setup.
type Published struct {
	// Exists is false if none has, or if RBAC hides it. The rest then holds the defaults.
	Exists      bool
	Config      cloudconfig.Config
	ClusterName string
	// Lease is NAMESPACE/NAME, or empty if the controller holds no election.
	Lease string
}

// ReadPublished fails only if Kubernetes does not answer, or the config cannot be read.
func ReadPublished(ctx context.Context, client kubernetes.Interface) (Published, error) {
	published := Published{Config: cloudconfig.Default(), Lease: metav1.NamespaceSystem + "/" + DefaultLease}
	info, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, InfoName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return published, nil
	case err != nil:
		return published, fmt.Errorf("cannot read from Kubernetes: %w", err)
	case info.Data[clusterIDKey] == "":
		return published, nil
	}
	config, _, err := cloudconfig.Read(strings.NewReader(info.Data[cloudConfigKey]))
	if err != nil {
		return published, fmt.Errorf("the cloud config in the ConfigMap %s: %w", InfoName, err)
	}
	// The cluster has no say in where the caller's credentials go.
	config.Access = awsapi.Access{Region: info.Data[regionKey], Rates: config.Access.Rates}
	config.Cluster.Region, config.Cluster.VPCID = info.Data[regionKey], info.Data[vpcKey]
	config.Cluster.ID = info.Data[clusterIDKey]
	published.Exists, published.Config, published.ClusterName = true, config, info.Data[clusterNameKey]
	if lease, isSaid := info.Data[leaseKey]; isSaid {
		published.Lease = lease
	}
	return published, nil
}

// Connect is Load for a command that was given no cloud config.
func (p Published) Connect(ctx context.Context, client kubernetes.Interface) (*Environment, error) {
	return configFile{Config: p.Config}.connect(ctx, someNodeOf(client))
}
