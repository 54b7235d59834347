// Package noderole is the opt-in controller that gives Nodes role labels from their instances' tags.
package noderole

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/inventory"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/providerid"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = time.Minute
)

// Options are what the controller runs on.
type Options struct {
	Config    cloudconfig.Config
	Inventory *inventory.Inventory
	Client    kubernetes.Interface
	Nodes     cache.SharedIndexInformer
}

// allNodes is the queue's only item: the inventory does not say which instance changed.
type allNodes struct{}

type controller struct {
	Options
	queue workqueue.TypedRateLimitingInterface[allNodes]
	// skipped is what the last pass left out, so that each thing is logged once.
	skipped sets.Set[skip]
}

type skip struct{ message, key, value string }

// Start returns at once. The controller runs until ctx ends.
func Start(ctx context.Context, options Options) error {
	c := &controller{Options: options, queue: workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[allNodes](firstRetry, maxRetry),
		workqueue.TypedRateLimitingQueueConfig[allNodes]{Name: "NodeRole"})}
	context.AfterFunc(ctx, c.queue.ShutDown)
	wake := func() { c.queue.Add(allNodes{}) }
	_, err := c.Nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { wake() },
		UpdateFunc: func(before, after any) {
			if readsDiffer(before.(*v1.Node), after.(*v1.Node)) {
				wake()
			}
		},
	})
	if err != nil {
		return err
	}
	c.Inventory.Subscribe(wake)
	go c.run(ctx)
	return nil
}

func readsDiffer(before, after *v1.Node) bool {
	return before.Spec.ProviderID != after.Spec.ProviderID || !maps.Equal(before.Labels, after.Labels) ||
		before.Annotations[recordAnnotation] != after.Annotations[recordAnnotation]
}

func (c *controller) run(ctx context.Context) {
	if !cache.WaitForCacheSync(ctx.Done(), c.Nodes.HasSynced) {
		return
	}
	for {
		item, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		if err := c.sync(ctx); err == nil {
			c.queue.Forget(item)
		} else {
			if !apierrors.IsConflict(err) {
				klog.FromContext(ctx).Error(err, "Cannot update node roles")
			}
			c.queue.AddRateLimited(item)
		}
		c.queue.Done(item)
	}
}

func (c *controller) sync(ctx context.Context) error {
	instanceIDs := map[*v1.Node]string{}
	for _, object := range c.Nodes.GetStore().List() {
		node := object.(*v1.Node)
		if kind, id := providerid.Parse(node.Spec.ProviderID); kind == providerid.EC2 {
			instanceIDs[node] = id
		}
	}
	err := c.Inventory.Learn(ctx, slices.Collect(maps.Values(instanceIDs)))
	skipped := sets.New[skip]()
	for node, id := range instanceIDs {
		// EC2 drops the tags of a terminated instance, which says nothing of its roles.
		if instance, known := c.Inventory.Lookup(id); known && instance.State != ec2types.InstanceStateNameTerminated {
			err = errors.Join(err, c.label(ctx, node, instance, skipped))
		}
	}
	for news := range skipped.Difference(c.skipped) {
		klog.FromContext(ctx).Info(news.message, news.key, news.value)
	}
	c.skipped = skipped
	return err
}

func (c *controller) label(
	ctx context.Context, node *v1.Node, instance *inventory.Instance, skipped sets.Set[skip],
) error {
	if !isNamedFor(node, instance) {
		skipped.Insert(skip{
			"Setting no roles on a Node whose name is neither its instance's ID nor its private DNS name",
			"node", node.Name,
		})
		return nil
	}
	roles, unusable := rolesOf(instance.Tags, c.Config)
	for _, tag := range unusable {
		skipped.Insert(skip{"Skipping a role tag that makes no valid label name", "tag", tag})
	}
	patch := patchFor(node, roles)
	if patch == nil {
		return nil
	}
	_, err := c.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return awsapi.Ignore(apierrors.IsNotFound, err)
}
