package kube

import (
	"errors"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetgroupbinding"
)

// What shows of the AWS Load Balancer Controller ("LBC") in a cluster.
const (
	LBCLease = "aws-load-balancer-controller-leader"

	// clockSkew is how far LBC's clock may be behind ours.
	clockSkew = 5 * time.Second
)

// LBCClaimTime is how long a running LBC gets to claim a new Service.
const LBCClaimTime = 5 * time.Second

// Why a Service with a class is left alone.
var (
	ErrManagedByLBC = errors.New("a running AWS Load Balancer Controller manages this Service, so it is left alone; " +
		"docs/migrating-from-lbc.md has the steps to hand it over")
	ErrLBCUnknown = errors.New("it is not known yet whether the AWS Load Balancer Controller manages this Service; " +
		"if this lasts, grant what rbac-classes.yaml lists")
)

// LBC is what was seen of it at one moment. It is shared: never modify one.
type LBC struct {
	Running bool
	// ServesBindings says that it runs where no untrusted namespace could have written its lease.
	ServesBindings bool
	// Bindings holds the name of the Service that each TargetGroupBinding was made for, or "" for any other.
	Bindings map[types.NamespacedName]string
	ReadAt   time.Time

	services         sets.Set[types.NamespacedName]
	hasOtherBindings bool
}

// LBCLeaseSelector finds its lease in any namespace.
const LBCLeaseSelector = "metadata.name=" + LBCLease

// NewLBC takes what was there at one moment. Without LBC's CRD it must get no lease: LBC cannot run without that,
// and any namespace can write a lease.
func NewLBC(
	leases []*coordinationv1.Lease, bindings []*metav1.PartialObjectMetadata, at time.Time,
	config cloudconfig.TargetGroupBindings,
) *LBC {
	l := &LBC{Bindings: map[types.NamespacedName]string{}, ReadAt: at, services: sets.New[types.NamespacedName]()}
	for _, lease := range leases {
		duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + clockSkew
		isHeld := ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil
		if isHeld && at.Sub(lease.Spec.RenewTime.Time) < duration {
			isTrusted := lease.Namespace == metav1.NamespaceSystem ||
				slices.Contains(config.TrustedNamespaces, lease.Namespace)
			l.Running, l.ServesBindings = true, l.ServesBindings || isTrusted
		}
	}
	areOurs := config.Enabled && !l.ServesBindings
	for _, binding := range bindings {
		service := binding.Labels[targetgroupbinding.ServiceLabel]
		l.Bindings[types.NamespacedName{Namespace: binding.Namespace, Name: binding.Name}] = service
		if service == "" {
			l.hasOtherBindings = l.hasOtherBindings || !areOurs || targetgroupbinding.IsForARoute(binding)
		} else {
			l.services.Insert(types.NamespacedName{Namespace: binding.Namespace, Name: service})
		}
	}
	return l
}

// Stays reports whether LBC has work besides Services. A nil LBC has none.
func (l *LBC) Stays() bool {
	return l != nil && (l.hasOtherBindings || (l.Running && l.services.Len() == 0))
}

// Check returns why a Service with a class must be left to LBC for now, or nil.
func (l *LBC) Check(service *v1.Service) error {
	isOurs := slices.Contains(service.Finalizers, spec.ClassFinalizer)
	switch {
	case l == nil:
		return ErrLBCUnknown
	case !l.Running:
		return nil
	case l.services.Has(KeyOf(service)), !isOurs && slices.Contains(service.Finalizers, spec.LBCFinalizer):
		return ErrManagedByLBC
	case !isOurs && l.ReadAt.Sub(service.CreationTimestamp.Time) < LBCClaimTime:
		return ErrLBCUnknown
	}
	return nil
}

// ownsLBCGate reports whether nobody else will open a gate of LBC's.
func (c Cluster) ownsLBCGate(pod *Pod, binding string) bool {
	lbc := c.LBC()
	if lbc == nil {
		return false
	}
	serviceName, exists := lbc.Bindings[types.NamespacedName{Namespace: pod.Namespace, Name: binding}]
	if serviceName == "" && c.Config.Bindings.Enabled && !lbc.ServesBindings {
		return true
	}
	if lbc.Running {
		// The binding of a newer pod may be newer than the read.
		return !exists && lbc.ReadAt.Sub(pod.CreationTimestamp.Time) > clockSkew
	}
	service, missing := c.Services.Services(pod.Namespace).Get(serviceName)
	return !exists || (serviceName != "" && (missing != nil || c.IsClassed(service)))
}
