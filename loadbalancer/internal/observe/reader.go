package observe

import (
	"context"
	"net/netip"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Request says which load balancer a sync needs to know of.
type Request struct {
	Memory *Memory
	// Asked is the Service with nothing dormant.
	Asked *spec.Spec
	Hints record.Hints
	Roles record.Roles
	// Hostname is the one in the Service's status, or "".
	Hostname string

	// IsNodeInstance reports whether an instance is a Node's, and has the cluster's tag.
	IsNodeInstance func(id string) (bool, error)
	// HasPodWith reports whether one of the cluster's pods has an address.
	HasPodWith func(netip.Addr) (bool, error)
	// NodeGroupIDs returns the security groups of the Nodes' instances.
	NodeGroupIDs func() []string
	// LBCStays says that Kubernetes shows work of the AWS Load Balancer Controller's besides Services.
	LBCStays bool
	// TakesFromLBC reports whether a Service, given as namespace/name, is ours to keep up.
	TakesFromLBC func(service string) bool

	// Settled says that the last sync left no target group without a listener.
	Settled bool
	// VPCMaxAge is how old a read of the VPC may be.
	VPCMaxAge time.Duration
	// ReportOnly leaves what is remembered as it is, so that the targets controller repairs no drift.
	ReportOnly bool
}

func (r Request) mayUseListing() bool { return r.Hostname != "" && !r.Memory.listingIsStale.Load() }

// Reader reads one load balancer.
type Reader struct {
	*Observer
	Request
}

// For returns the reader of one load balancer.
func (o *Observer) For(request Request) Reader { return Reader{o, request} }

// Remember reads the load balancer and its members into the memory.
func (r Reader) Remember(ctx context.Context) error {
	_, known := r.Memory.Last()
	_, _, err := r.read(ctx, search{listed: r.mayUseListing() && !known})
	return err
}

// Forwarding reads where the load balancer sends its traffic and its health checks.
func (r Reader) Forwarding(ctx context.Context) (balancer.Observed, error) {
	r.Memory.edits.await(r.clock)
	observed, found, err := r.read(ctx, search{})
	if observed.Settings = (nlb.Settings{}); observed.Kind == spec.Classic {
		observed.Settings = clb.Settings{Description: found.classic}
	}
	observed.Reads = r.withLastVPC(observed.Reads)
	return observed, err
}

// IsAnotherControllers reports whether the Service names another controller, and has never had one from this.
func (r Request) IsAnotherControllers() bool {
	return r.Asked.HandedOver() && !r.Memory.id.MayExist(r.Hints, r.Hostname)
}
