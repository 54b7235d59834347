// Package observe reads AWS. It remembers what was read and written, and knows when a read can be trusted.
package observe

import (
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/subnets"
)

// Observer is the readers that all Services share, one for each kind of AWS resource.
type Observer struct {
	account
	Classic        *Classic
	Network        *Network
	SecurityGroups *SecurityGroups
	Subnets        *Subnets
	Instances      *Instances
	interfaces     *interfaces

	askByName bool
}

// account is what every reader needs.
type account struct {
	aws         awsapi.Readers
	cluster     awsapi.Cluster
	clock       clock.Clock
	Permissions *Permissions
	Takeover    *Takeover
}

func (a account) inVPC() []ec2types.Filter {
	return []ec2types.Filter{awsapi.Filter("vpc-id", a.cluster.VPCID)}
}

// New returns an Observer that has read nothing yet.
func New(readers awsapi.Readers, cluster awsapi.Cluster, clock clock.Clock) *Observer {
	a := account{
		aws: readers, cluster: cluster, clock: clock,
		Permissions: &Permissions{clock: clock, deniedAt: map[string]time.Time{}},
		Takeover:    &Takeover{clock: clock, started: clock.Now()},
	}
	return &Observer{
		account:        a,
		Classic:        &Classic{a, newCache[Listing[clb.Description]](clock)},
		Network:        &Network{a, newCache[Listing[nlb.Description]](clock), newCache[[]nlb.GroupDescription](clock)},
		SecurityGroups: &SecurityGroups{account: a, cache: newCache[securitygroup.Groups](clock)},
		Subnets:        &Subnets{a, newCache[subnets.Subnets](clock), newCache[subnets.Topology](clock)},
		Instances:      &Instances{a},
		interfaces:     &interfaces{a, utilcache.NewExpiringWithClock(clock)},
	}
}

// TakeOver says that another process may have been writing until now.
func (o *Observer) TakeOver() {
	o.Takeover.at = o.clock.Now()
	o.SecurityGroups.unseenWrites.note(o.Takeover.at)
}

// AskByName is for looking at one Service, where that is cheaper than listing the account. It must come first.
func (o *Observer) AskByName() { o.askByName = true }
