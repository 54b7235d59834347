package observe

import (
	"sync"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// askAgainAfter is how soon a newly granted permission is noticed.
const askAgainAfter = 10 * time.Minute

// IAM actions that the incumbent's policy lacks.
const (
	describeTags           = "elasticloadbalancing:DescribeTags"
	describeInstanceHealth = "elasticloadbalancing:DescribeInstanceHealth"
	groupsForVPC           = "ec2:GetSecurityGroupsForVpc"
)

// Permissions remembers what IAM has lately denied.
type Permissions struct {
	clock clock.PassiveClock

	mu       sync.Mutex
	deniedAt map[string]time.Time
}

// NoteDenial logs, once for each IAM action, that the controller goes on without it.
func (p *Permissions) NoteDenial(action, neededFor string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, said := p.deniedAt[action]; !said {
		klog.InfoS("Going on without an IAM permission", "action", action, "neededFor", neededFor)
	}
	p.deniedAt[action] = p.clock.Now()
}

// ifAllowed makes a read unless it was lately denied. A denial is no error.
func (p *Permissions) ifAllowed(action, neededFor string, read func() error) (allowed bool, err error) {
	if p.isDenied(action) {
		return false, nil
	}
	if err := read(); !awsapi.IsDenied(err) {
		return true, err
	}
	p.NoteDenial(action, neededFor)
	return false, nil
}

// HidesHealth reports whether the health of this kind's targets is only guessed.
func (p *Permissions) HidesHealth(kind spec.Kind) bool {
	return kind == spec.Classic && p.isDenied(describeInstanceHealth)
}

// HidesTags reports whether IAM has lately denied reading ELB's tags.
func (p *Permissions) HidesTags() bool { return p.isDenied(describeTags) }

// NoteNLBCreation takes what came of the creation of an NLB.
func (p *Permissions) NoteNLBCreation(err error) {
	if awsapi.IsDenied(err) && awsapi.DeniedAction(err) == groupsForVPC {
		p.NoteDenial(groupsForVPC, "security groups on new NLBs")
	}
}

// DeniesNLBGroups reports whether IAM has lately denied making an NLB with security groups.
func (p *Permissions) DeniesNLBGroups() bool { return p.isDenied(groupsForVPC) }

func (p *Permissions) isDenied(action string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	at, denied := p.deniedAt[action]
	return denied && p.clock.Since(at) < askAgainAfter
}
