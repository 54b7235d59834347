package observe

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
)

// stillUnlisted returns the new resources that a deletion has not found. AWS can list one minutes late, and nothing
// is deleted that AWS has not described, so the deletion waits for these.
func (r Request) stillUnlisted(found []described, groups securitygroup.Groups) record.Created {
	created, listed := r.Hints.Created, sets.New[string]()
	for _, lb := range found {
		listed = listed.Union(lb.otherNames).Insert(lb.Name)
		for _, group := range lb.listedGroups {
			listed.Insert(aws.ToString(group.TargetGroupName))
		}
	}
	isUnlisted := func(name string) bool { return !listed.Has(name) }
	created.LoadBalancers = created.LoadBalancers.Where(func(name string) bool {
		return isUnlisted(name) && (name == r.Memory.id.Name || name == r.Hints.Name)
	})
	created.TargetGroups = created.TargetGroups.Where(isUnlisted)
	created.SecurityGroups = created.SecurityGroups.Where(func(name string) bool { return groups.Named(name) == nil })
	return created
}
