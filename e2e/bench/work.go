package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const (
	balancers  = 40
	firstNodes = 50
	burstNodes = 20
	burstGap   = 100 * time.Millisecond
	newNodes   = 200
)

// followNodes measures the rows that have load balancers.
func (r *trial) followNodes() {
	nodes := map[string]lab.Instance{}
	join := func(instance lab.Instance) {
		nodes[instance.PrivateDNSName] = r.Join(instance.PrivateDNSName, instance)
	}
	exclude := func(instance lab.Instance) {
		r.EditNode(instance.PrivateDNSName, lab.Label(v1.LabelNodeExcludeBalancers, "true"))
		delete(nodes, instance.PrivateDNSName)
	}
	first := r.launch(firstNodes)
	for _, instance := range first {
		join(instance)
	}
	services := r.provide()
	r.limit()

	exclude(first[0])
	r.measure(restart, func() time.Time {
		r.start()
		return r.awaitEveryGroup("DeregisterTargets", first[0])
	})
	one := r.launch(1)[0]
	r.measure(oneJoins, func() time.Time {
		join(one)
		return r.awaitEveryGroup("RegisterTargets", one)
	})
	r.measure(oneExcluded, func() time.Time {
		exclude(first[1])
		return r.awaitEveryGroup("DeregisterTargets", first[1])
	})
	many := r.launch(burstNodes)
	r.measure(burst, func() time.Time {
		ticks := time.Tick(burstGap)
		for _, instance := range many {
			join(instance)
			<-ticks
		}
		return r.awaitEveryGroup("RegisterTargets", many...)
	})
	for _, service := range services {
		r.WaitForTargets(service, slices.Collect(maps.Keys(nodes))...)
	}
}

// provide has the controller make the load balancers with no limit in force, and ends it.
func (r *trial) provide() (services []*v1.Service) {
	process := r.StartController(r.controller)
	defer process.Kill()
	for i := range balancers {
		services = append(services, r.CreateService(fmt.Sprint("web-", i), lab.AsNLB))
	}
	for _, service := range services {
		r.WaitForHostname(service)
	}
	r.awaitQuiet()
	return services
}

// initialiseNodes measures the row that has no Services.
func (r *trial) initialiseNodes() {
	r.limit()
	r.start()
	// Once one node is through, the controller is up.
	r.initialise(r.launch(1))
	instances := r.launch(newNodes)
	r.measure(initialised, func() time.Time { return r.initialise(instances) })
}

// initialise registers Nodes as kubelets do, and returns when the last of them lost its taint.
func (r *trial) initialise(instances []lab.Instance) time.Time {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	watch, err := r.Kube.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	r.must(err)
	defer watch.Stop()
	waiting := sets.New[string]()
	for _, instance := range instances {
		waiting.Insert(instance.PrivateDNSName)
	}
	// The API server ends a watch that is not read, so it is read while the nodes join.
	done := make(chan time.Time, 1)
	go func() {
		defer close(done)
		for event := range watch.ResultChan() {
			node, ok := event.Object.(*v1.Node)
			if ok && len(node.Spec.Taints) == 0 && waiting.Delete(node.Name).Len() == 0 {
				done <- time.Now()
				return
			}
		}
	}()
	for _, instance := range instances {
		r.Join(instance.PrivateDNSName, instance, lab.Uninitialized)
	}
	last, finished := <-done
	if !finished {
		r.t.Fatalf("the watch ended with %d nodes not initialised", waiting.Len())
	}
	return last
}

// launch spreads instances over the two zones.
func (r *trial) launch(count int32) []lab.Instance {
	instances := r.Launch(count-count/2, lab.Machine{})
	if count > 1 {
		instances = append(instances, r.Launch(count/2, lab.Machine{})...)
	}
	return instances
}
