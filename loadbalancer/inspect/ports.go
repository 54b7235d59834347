package inspect

import (
	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/balancer"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/reconcile"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/report"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targetcontroller"
)

// PortHealth is what AWS says of one of a Service's ports. Its JSON is a stable format.
type PortHealth struct {
	Port       int32 `json:"port"`
	Registered int   `json:"registered"`
	Healthy    int   `json:"healthy"`
	// Reasons are AWS's, for the unhealthy targets.
	Reasons []string `json:"reasons,omitempty"`
	// Problem and LikelyCause are for a port without a healthy target.
	Problem     string `json:"problem,omitempty"`
	LikelyCause string `json:"likelyCause,omitempty"`
}

func (i *Inspector) portHealth(service *v1.Service, lb reconcile.TargetsPreview) []PortHealth {
	all := []PortHealth{}
	if !lb.Exists || i.observer.Permissions.HidesHealth(lb.Kind) {
		return all
	}
	for _, port := range lb.Ports(lb.Wanted) {
		var owner *targetcontroller.Preview
		for n, b := range lb.Bindings {
			if b.TargetType == port.TargetType && b.OtherService == port.OtherService {
				owner = &lb.Bindings[n]
			}
		}
		health := i.healthOf(port, owner)
		if failure := lastFailure(service); port.Name == "" && failure != "" {
			health.LikelyCause = failure
		}
		all = append(all, health)
	}
	return all
}

// healthOf takes nil for a port that no binding has.
func (i *Inspector) healthOf(port balancer.Port, b *targetcontroller.Preview) PortHealth {
	health := PortHealth{
		Port: port.Number, Registered: len(port.Members.Registered), Healthy: port.Healthy(), Reasons: port.Reasons(),
	}
	if health.Healthy == 0 {
		health.Problem, health.LikelyCause = report.WhyDead(port), i.likelyCause(port, b)
	}
	return health
}
