package replacement

import (
	"fmt"
	"strings"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
)

// Retiring is a load balancer that has been replaced.
type Retiring struct {
	Ordinal record.Ordinal
	Name    string
	// Until is zero if it is kept.
	Until time.Time
	// AskedFor says that it stays past its overlap, as it fits the Service and the active one does not.
	AskedFor bool
	// LeavesOpen says that it is public, and the active one is not.
	LeavesOpen bool
}

func (r Retiring) String() string {
	if r.AskedFor {
		return fmt.Sprintf("the replaced load balancer %s stays, as the Service asks for it again", r.Name)
	}
	until := "replacement-overlap is changed from keep"
	if !r.Until.IsZero() {
		until = r.Until.UTC().Format(time.RFC3339)
	}
	if r.LeavesOpen {
		return fmt.Sprintf("the replaced load balancer %s is public, and serves until %s", r.Name, until)
	}
	return fmt.Sprintf("the replaced load balancer %s serves until %s", r.Name, until)
}

// Reason says why a load balancer is replaced.
func Reason(mismatches []string) string {
	if len(mismatches) == 0 {
		return "the load balancer is gone"
	}
	return "a new load balancer is needed for " + strings.Join(mismatches, " and ")
}

// Waiting says what the successor is for and what it waits for, or "" if there is none.
func (m Move) Waiting() string {
	if len(m.Roles.In(record.Successor)) == 0 {
		return ""
	}
	message := Reason(m.Mismatches)
	if len(m.UnhealthyPorts) > 0 {
		message += fmt.Sprintf("; %s is published once it has a healthy target on %s",
			m.Successor, event.Ports(m.UnhealthyPorts))
	}
	if m.LeavesOpen {
		message += "; the public one serves until then, and for the overlap"
	}
	return message
}
