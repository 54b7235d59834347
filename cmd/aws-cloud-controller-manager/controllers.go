package main

import (
	"context"
	"maps"
	"strings"

	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	controllermanager "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/instances/tagging"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/providers/aws"
)

const (
	nodeRoleController = "node-role"
	taggingController  = "tagging"
	// taggingClient is the ServiceAccount that existing RBAC binds under --use-service-account-credentials.
	taggingClient = "tagging-controller"
)

func init() { app.ControllersDisabledByDefault.Insert(nodeRoleController, taggingController) }

func isEnabled(name string, controllersFlag []string) bool {
	return controllermanager.IsControllerEnabled(name, app.ControllersDisabledByDefault, controllersFlag)
}

func controllers(taggingFlags *tagging.Flags) map[string]app.ControllerInitFuncConstructor {
	all := maps.Clone(app.DefaultInitFuncConstructors)
	all[names.NodeRouteController] = app.ControllerInitFuncConstructor{
		InitContext: all[names.NodeRouteController].InitContext, Constructor: startRoutes,
	}
	all[taggingController] = app.ControllerInitFuncConstructor{
		InitContext: app.ControllerInitContext{ClientName: taggingClient}, Constructor: startTagging(taggingFlags),
	}
	all[nodeRoleController] = app.ControllerInitFuncConstructor{Constructor: startNodeRoles}
	return all
}

// startRoutes keeps the default flags usable: with routes on and no cluster CIDR, the framework exits.
func startRoutes(
	initContext app.ControllerInitContext, completed *config.CompletedConfig, cloud cloudprovider.Interface,
) app.InitFunc {
	shared := completed.ComponentConfig.KubeCloudShared
	if !shared.ConfigureCloudRoutes || strings.TrimSpace(shared.ClusterCIDR) != "" {
		return app.StartRouteControllerWrapper(initContext, completed, cloud)
	}
	return func(context.Context, controllermanager.ControllerContext) (controller.Interface, bool, error) {
		klog.InfoS("Routes are off because --cluster-cidr is not set")
		return nil, false, nil
	}
}

func startNodeRoles(
	_ app.ControllerInitContext, _ *config.CompletedConfig, cloud cloudprovider.Interface,
) app.InitFunc {
	return func(ctx context.Context, _ controllermanager.ControllerContext) (controller.Interface, bool, error) {
		return nil, true, cloud.(*aws.Cloud).StartNodeRoles(ctx)
	}
}

func startTagging(flags *tagging.Flags) app.InitFuncConstructor {
	return func(
		initContext app.ControllerInitContext, completed *config.CompletedConfig, cloud cloudprovider.Interface,
	) app.InitFunc {
		return func(ctx context.Context, _ controllermanager.ControllerContext) (controller.Interface, bool, error) {
			client, err := completed.ClientBuilder.Client(initContext.ClientName)
			if err != nil {
				return nil, false, err
			}
			return nil, true, cloud.(*aws.Cloud).StartTagging(ctx, *flags, client)
		}
	}
}
