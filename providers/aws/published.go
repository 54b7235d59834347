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
)

// publish writes the ConfigMap, if RBAC allows that. The controller itself does not need it.
func (e *Environment) publish(ctx context.Context, client kubernetes.Interface, clusterName string) {
	info := applyv1.ConfigMap(InfoName, metav1.NamespaceSystem).WithData(map[string]string{
		cloudConfigKey: e.configText,
		regionKey:      e.Cluster.Region,
		vpcKey:         e.Cluster.VPCID,
		clusterIDKey:   e.Cluster.ID,
		clusterNameKey: clusterName,
	})
	_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).
		Apply(ctx, info, metav1.ApplyOptions{FieldManager: "aws-cloud-controller-manager", Force: true})
	if err != nil && !apierrors.IsForbidden(err) {
		klog.ErrorS(err, "Commands will need --cloud-config")
	}
}

// Discover is Load for a command that was given no cloud config. It takes what the controller has published,
// and else the defaults and the instance of a Node. clusterName is "" unless it was published.
func Discover(ctx context.Context, client kubernetes.Interface) (_ *Environment, clusterName string, _ error) {
	published, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, InfoName, metav1.GetOptions{})
	if err != nil || published.Data[clusterIDKey] == "" {
		environment, err := Load(ctx, nil, client)
		return environment, "", err
	}
	config, _, err := cloudconfig.Read(strings.NewReader(published.Data[cloudConfigKey]))
	if err != nil {
		return nil, "", fmt.Errorf("the cloud config in the ConfigMap %s: %w", InfoName, err)
	}
	// The cluster has no say in where the caller's credentials go.
	config.Access = awsapi.Access{Region: published.Data[regionKey], Rates: config.Access.Rates}
	config.Cluster.Region, config.Cluster.VPCID = published.Data[regionKey], published.Data[vpcKey]
	config.Cluster.ID = published.Data[clusterIDKey]
	environment, err := configFile{Config: config}.connect(ctx, ownInstance)
	return environment, published.Data[clusterNameKey], err
}
