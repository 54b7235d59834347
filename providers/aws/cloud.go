// Package aws wires the provider together and registers it with the framework.
package aws

import (
	"context"
	"io"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/instances"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/instances/noderole"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/instances/tagging"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/providers/internal/routes"
)

const (
	// ProviderName is the value of --cloud-provider.
	ProviderName = "aws"
	// ClientName is the provider's own user agent and event source.
	ClientName = "aws-cloud-provider"
	// DefaultLease is the framework's. OnlyClassesLease takes its place beside another cloud controller.
	DefaultLease     = "cloud-controller-manager"
	OnlyClassesLease = "aws-elb-load-balancers"
)

func init() {
	cloudprovider.RegisterCloudProvider(ProviderName, func(configFile io.Reader) (cloudprovider.Interface, error) {
		config, err := readConfig(context.Background(), configFile)
		return &Cloud{config: config}, err
	})
}

// Cloud implements cloudprovider.Interface. Attach must come before any other use.
type Cloud struct {
	config        configFile
	environment   *Environment
	process       Process
	instances     *instances.Instances
	loadBalancers *loadbalancer.Manager
	routes        *routes.Routes

	// With leader migration the framework initialises the provider twice.
	initialized, started sync.Once
	stop                 <-chan struct{}
}

// Process is what the provider needs from the controller manager, and the framework does not pass on.
type Process struct {
	// ClusterName is --cluster-name.
	ClusterName string
	// Client has the pod's own identity. Under --use-service-account-credentials,
	// the framework's builder would give one that no existing RBAC covers.
	Client    kubernetes.Interface
	Metadata  metadata.Interface
	Dynamic   dynamic.Interface
	Informers informers.SharedInformerFactory
	// ServiceController is false when --controllers leaves it out: load balancers are then someone else's.
	ServiceController bool
	// MayWrite returns an error while this replica cannot be sure that it leads. It is nil without an election.
	MayWrite func() error
	// Lease is NAMESPACE/NAME, or empty without an election.
	Lease string
}

// Lease returns the name to elect a leader under, given the one that the flags ask for.
func (c *Cloud) Lease(asked string) string {
	if c.config.LoadBalancer.OnlyClasses && asked == DefaultLease {
		return OnlyClassesLease
	}
	return asked
}

// Attach builds the parts of the provider. It starts nothing, since this replica may never lead.
func (c *Cloud) Attach(ctx context.Context, process Process) error {
	someInstance := ownInstance
	if c.config.LoadBalancer.OnlyClasses {
		someInstance = someNodeOf(process.Client)
	}
	env, err := c.config.connect(ctx, someInstance)
	if err != nil {
		return err
	}
	c.environment, c.process = env, process
	if process.MayWrite != nil {
		env.AWS.Fence.Require(process.MayWrite)
	}
	nodes := process.Informers.Core().V1().Nodes().Lister()
	c.instances = instances.New(instances.Options{
		EC2:           env.AWS.Read.EC2,
		Inventory:     env.Inventory,
		Nodes:         nodes,
		Region:        env.Cluster.Region,
		VPCID:         env.Cluster.VPCID,
		IPFamilies:    env.Config.NodeIPFamilies,
		TopologyTypes: env.Config.TopologyInstanceTypes,
		Clock:         env.Clock,
	})
	c.routes = routes.New(routes.Options{
		AWS:       env.AWS,
		Cluster:   env.Cluster,
		TableID:   env.Config.RouteTableID,
		Nodes:     nodes,
		Identify:  c.instances.Identify,
		Inventory: env.Inventory,
	})
	c.loadBalancers = loadbalancer.New(loadbalancer.Options{
		AWS: env.AWS, Cluster: env.Cluster, Config: env.Config, ClusterName: process.ClusterName,
		Inventory: env.Inventory, Clock: env.Clock,
	})
	return nil
}

// Initialize is called once this replica leads.
func (c *Cloud) Initialize(_ cloudprovider.ControllerClientBuilder, stop <-chan struct{}) {
	c.initialized.Do(func() { c.stop = stop })
}

// SetInformers starts the background work. The informers start only after it
// returns, so it must not wait for them.
func (c *Cloud) SetInformers(factory informers.SharedInformerFactory) {
	c.started.Do(func() {
		ctx := wait.ContextForChannel(c.stop)
		nodesSynced := factory.Core().V1().Nodes().Informer().HasSynced
		go func() {
			if cache.WaitForCacheSync(c.stop, nodesSynced) {
				c.environment.Inventory.Run(ctx, c.instances.NodeInstanceIDs)
			}
		}()
		if c.process.ServiceController || !c.servesFramework() {
			go c.environment.publish(ctx, c.process)
			c.watchLoadBalancers(ctx, factory)
		}
	})
}

func (c *Cloud) watchLoadBalancers(ctx context.Context, factory informers.SharedInformerFactory) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartStructuredLogging(0)
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: c.process.Client.CoreV1().Events("")})
	err := c.loadBalancers.Watch(ctx, loadbalancer.Kubernetes{
		Client: c.process.Client, Metadata: c.process.Metadata, Dynamic: c.process.Dynamic, Informers: factory,
		Recorder: broadcaster.NewRecorder(scheme.Scheme, v1.EventSource{Component: ClientName}),
	})
	if err != nil {
		// Running on would leave departing nodes behind load balancers, unnoticed.
		klog.ErrorS(err, "Cannot watch for node changes")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
}

// servesFramework is false beside another cloud controller, which has the nodes, the routes and the plain Services.
func (c *Cloud) servesFramework() bool { return !c.config.LoadBalancer.OnlyClasses }

// LoadBalancer serves Classic load balancers and NLBs.
func (c *Cloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) {
	return c.loadBalancers, c.servesFramework()
}

// InstancesV2 serves the node controllers.
func (c *Cloud) InstancesV2() (cloudprovider.InstancesV2, bool) {
	return c.instances, c.servesFramework()
}

// Instances is superseded by InstancesV2.
func (*Cloud) Instances() (cloudprovider.Instances, bool) { return nil, false }

// Zones is superseded by InstancesV2.
func (*Cloud) Zones() (cloudprovider.Zones, bool) { return nil, false }

// Clusters is not supported.
func (*Cloud) Clusters() (cloudprovider.Clusters, bool) { return nil, false }

// Routes serves the route controller.
func (c *Cloud) Routes() (cloudprovider.Routes, bool) { return c.routes, c.servesFramework() }

// StartTagging starts the tagging controller, which writes to Nodes through client.
func (c *Cloud) StartTagging(ctx context.Context, flags tagging.Flags, client kubernetes.Interface) error {
	return tagging.Start(ctx, tagging.Options{
		Flags:  flags,
		EC2:    c.environment.AWS.Write.EC2,
		Client: client,
		Nodes:  c.process.Informers.Core().V1().Nodes().Informer(),
	})
}

// StartNodeRoles starts the node-role controller, under the pod's own identity.
func (c *Cloud) StartNodeRoles(ctx context.Context) error {
	return noderole.Start(ctx, noderole.Options{
		Config:    c.environment.Config,
		Inventory: c.environment.Inventory,
		Client:    c.process.Client,
		Nodes:     c.process.Informers.Core().V1().Nodes().Informer(),
	})
}

// ProviderName returns "aws".
func (*Cloud) ProviderName() string { return ProviderName }

// HasClusterID is always true: Attach fails without one.
func (*Cloud) HasClusterID() bool { return true }
