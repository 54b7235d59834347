package simulation

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

const (
	ourGate  = "cloud-provider-aws-elb/target-healthy"
	lbcClass = "service.k8s.aws/nlb"
	podPort  = 8080
)

var (
	podsResource = v1.SchemeGroupVersion.WithResource("pods")
	toPods       = together(asNLB, annotate("nlb-target-type", "ip"), func(s *v1.Service) {
		s.Spec.Selector = map[string]string{"app": s.Name}
	})
)

func withClass(s *v1.Service) { s.Spec.LoadBalancerClass = new(lbcClass) }

// pod is one as the test wants it. The zero values are a Ready pod without a gate on its node's interface.
type pod struct {
	name, service, node, address string
	port                         int32
	gate                         v1.PodConditionType
	// group is that of a network interface of its own.
	group                      string
	unready, terminating, bare bool
}

// addPod gives the pod an address in its node's subnet, unless it has one, and returns that.
func (r *rig) addPod(p pod) string {
	instance := r.instances[p.node]
	if p.address == "" {
		r.serial++
		subnet := netip.MustParsePrefix(r.subnetCIDR(instance.SubnetID)).Addr().As4()
		subnet[3] = byte(100 + r.serial%150)
		p.address = netip.AddrFrom4(subnet).String()
		eni := fake.Interface{PrivateIPs: []string{p.address}, SecurityGroupIDs: instance.SecurityGroupIDs}
		if p.group == "" {
			r.aws.EditInstance(instance.ID, func(in *fake.Instance) {
				in.ExtraInterfaces = append(in.ExtraInterfaces, eni)
			})
		} else {
			eni.SubnetID, eni.VPCID, eni.SecurityGroupIDs = instance.SubnetID, instance.VPCID, []string{p.group}
			r.aws.AddInterface(eni)
		}
	}
	r.say("add pod", p.name, p.address, "of", p.service, "on", p.node)
	stored := &v1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: p.name, UID: types.UID(p.name), Labels: map[string]string{"app": p.service},
	}}
	if p.gate != "" {
		stored.Spec.ReadinessGates = []v1.PodReadinessGate{{ConditionType: p.gate}}
	}
	stored.Status.PodIPs = []v1.PodIP{{IP: p.address}}
	stored.Status.Conditions = []v1.PodCondition{
		{Type: v1.ContainersReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()},
	}
	if !p.bare {
		r.must(r.api.create(podsResource, stored))
	}
	r.pods[p.name] = p
	r.publish(p)
	return p.address
}

// publish gives each pod a slice of its own, with every port name that a test uses.
func (r *rig) publish(p pod) {
	endpoint := discoveryv1.Endpoint{Addresses: []string{p.address}, Conditions: discoveryv1.EndpointConditions{
		Ready: new(!p.unready && !p.terminating && p.gate == ""), Serving: new(!p.unready &&
			p.gate == ""), Terminating: &p.terminating,
	}}
	if !p.bare {
		endpoint.NodeName, endpoint.TargetRef = &p.node, &v1.ObjectReference{Kind: "Pod", Name: p.name}
	}
	slice := &discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{endpoint}, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: "of-" + p.name, Labels: map[string]string{discoveryv1.LabelServiceName: p.service},
	}}
	for _, name := range []string{"tcp-80", "tcp-443", "tcp-53", "udp-80", "udp-443", "udp-53"} {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &name, Port: new(cmp.Or(p.port, podPort))})
	}
	err := r.api.edit(slicesResource, namespace, slice.Name, func(o object) {
		o.(*discoveryv1.EndpointSlice).Endpoints = slice.Endpoints
	})
	if apierrors.IsNotFound(err) {
		err = r.api.create(slicesResource, slice)
	}
	r.must(err)
}

func (r *rig) editPod(name string, edit func(*pod)) {
	p := r.pods[name]
	edit(&p)
	r.say("edit pod", fmt.Sprintf("%+v", p))
	r.pods[name] = p
	r.publish(p)
}

// editStoredPod changes what no EndpointSlice shows.
func (r *rig) editStoredPod(name string, edit func(*v1.Pod)) {
	r.must(r.api.edit(podsResource, namespace, name, func(o object) { edit(o.(*v1.Pod)) }))
}

// deselect takes a pod out of its Service, and leaves it running.
func (r *rig) deselect(name string) { r.must(r.api.remove(slicesResource, namespace, "of-"+name)) }

func terminating(p *pod) { p.terminating = true }

func (r *rig) deletePod(name string) {
	r.say("delete pod", name)
	r.must(r.api.remove(slicesResource, namespace, "of-"+name))
	r.must(r.api.remove(podsResource, namespace, name))
	delete(r.pods, name)
}

// hasPods holds while each port has exactly these pods as its targets.
func (r *rig) hasPods(service string, names ...string) condition {
	var want []string
	for _, name := range names {
		want = append(want, r.pods[name].address)
	}
	slices.Sort(want)
	return func() error {
		b := r.balancer(service)
		for _, l := range b.listeners {
			if !slices.Equal(l.targets.IDs(), want) {
				return fmt.Errorf("port %d of %s has %v, want %v", l.port, service, l.targets.IDs(), want)
			}
		}
		return errorIf(len(b.listeners) == 0, "%s has no listener", service)
	}
}

func (r *rig) gateIs(name string, status v1.ConditionStatus) condition {
	return func() error {
		stored, err := r.api.Get(podsResource, namespace, name)
		if err != nil {
			return err
		}
		conditions := stored.(*v1.Pod).Status.Conditions
		found := slices.ContainsFunc(conditions, func(c v1.PodCondition) bool {
			return c.Type == r.pods[name].gate && c.Status == status
		})
		return errorIf(!found, "the gate of %s is not %s: %+v", name, status, conditions)
	}
}

func (r *rig) firstHealthCheckAfter(wait time.Duration) {
	r.aws.Configure(func(s *fake.Settings) { s.InitialFor = wait })
}
