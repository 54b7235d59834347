package simulation

import (
	"context"
	"errors"
	"path"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	servicecontroller "k8s.io/cloud-provider/controllers/service"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer"
)

const (
	clusterName    = "kubernetes"
	serviceWorkers = 16
	// informerResync is the framework's. With none, the Service controller would lose its own resyncs too.
	informerResync = 12 * time.Hour
)

var errKilled = errors.New("the process has been killed")

// process is one run of the controller, with its own caches, pacer and inventory.
type process struct {
	rig   *rig
	alive context.Context
	kill  context.CancelFunc
	pacer *awsapi.Pacer
}

// start wires a process as the provider and the framework do.
func (r *rig) start() {
	ctx, kill := context.WithCancel(context.Background())
	p := &process{rig: r, alive: ctx, kill: kill, pacer: awsapi.NewPacer(awsapi.PublishedRates())}
	r.process = p

	clients := r.aws.ClientsThrough(p.call)
	clients.Pacer = p.pacer
	instances := inventory.New(clients.Read.EC2, r.aws.Cluster, clock.RealClock{})
	manager := loadbalancer.New(loadbalancer.Options{
		AWS: clients, Cluster: r.aws.Cluster, Config: r.config, ClusterName: clusterName,
		Inventory: instances, Clock: clock.RealClock{},
	})

	recorder := recorder{rig: r, alive: ctx}
	client := r.api.connect(ctx)
	factory := informers.NewSharedInformerFactory(client, informerResync)
	r.must(manager.Watch(ctx, loadbalancer.Kubernetes{
		Client: client, Dynamic: r.api.connectDynamic(ctx), Informers: factory, Recorder: recorder,
	}))
	services, nodes := factory.Core().V1().Services(), factory.Core().V1().Nodes()
	provider := cloud{balancer: observedBalancer{manager, p}}
	controller, err := servicecontroller.New(provider, client, services, nodes, clusterName, nil)
	r.must(err)

	go controller.Run(ctx, serviceWorkers, controllermetrics.NewControllerManagerMetrics("simulation"))
	// It now waits for the informers, and has recorded nothing.
	synctest.Wait()
	recorder.takeEventsOf(controller)
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), nodes.Informer().HasSynced) {
			instances.Run(ctx, func() []string { return instanceIDs(nodes.Lister()) })
		}
	}()
	factory.Start(ctx.Done())
	// A fake watch misses what happens between the list and its own start.
	synctest.Wait()
}

func (r *rig) restart() {
	r.say("restart")
	r.process.kill()
	synctest.Wait()
	r.start()
}

func instanceIDs(lister corelisters.NodeLister) (ids []string) {
	nodes, _ := lister.List(labels.Everything()) // A lister fails only for a bad selector.
	for _, node := range nodes {
		ids = append(ids, path.Base(node.Spec.ProviderID))
	}
	return ids
}

// call is the way of every AWS call: the pacer, the faults, the account.
func (p *process) call(ctx context.Context, call fake.Call, proceed func() error) error {
	if p.alive.Err() != nil {
		return errKilled
	}
	// The framework and the inventory also call with contexts that never end.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	arrive := func() error {
		switch {
		case p.alive.Err() != nil:
			return errKilled
		case call.Write:
			err := p.rig.write(call, proceed)
			if err == nil && p.rig.killsAfterEachWrite.Load() {
				p.kill()
			}
			return err
		}
		return proceed()
	}
	return p.pacer.Do(ctx, string(call.API), call.Operation, func(ctx context.Context) error {
		if err := pause(ctx, p.rig.latency); err != nil {
			return err
		}
		if fault := p.rig.currentFault(); fault != nil {
			return fault(ctx, call, arrive)
		}
		return arrive()
	})
}

// cloud is as much of a provider as the Service controller uses.
type cloud struct {
	cloudprovider.Interface
	balancer cloudprovider.LoadBalancer
}

func (c cloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return c.balancer, true }

func (cloud) ProviderName() string { return "aws" }

// observedBalancer notes what the framework is told, of which an event keeps only the text.
type observedBalancer struct {
	cloudprovider.LoadBalancer
	process *process
}

type ensureResult struct {
	began time.Time
	err   error
}

func (b observedBalancer) EnsureLoadBalancer(
	ctx context.Context, cluster string, service *v1.Service, nodes []*v1.Node,
) (*v1.LoadBalancerStatus, error) {
	began := time.Now()
	status, err := b.LoadBalancer.EnsureLoadBalancer(ctx, cluster, service, nodes)
	if r := b.process.rig; b.process.alive.Err() == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ensures[service.Name] = ensureResult{began, err}
	}
	return status, err
}

func (r *rig) lastEnsure(name string) ensureResult {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ensures[name]
}
