package gateway

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/beevik/etree"
)

// Drainer lists deregistered NLB targets as draining for a while. The emulator drops them at once.
type Drainer struct {
	Delay time.Duration

	mu sync.Mutex
	// left holds when each target was deregistered.
	left map[drainingTarget]time.Time
}

type drainingTarget struct{ group, id, port string }

// Intercept is the Drainer's Interceptor.
func (d *Drainer) Intercept(ctx context.Context, call Call, next Handler) Response {
	response, group := next(ctx, call), call.Params.Get("TargetGroupArn")
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left == nil {
		d.left = map[drainingTarget]time.Time{}
	}
	maps.DeleteFunc(d.left, func(_ drainingTarget, at time.Time) bool { return time.Since(at) >= d.Delay })
	for _, member := range call.Members("Targets.member") {
		switch target := (drainingTarget{group, member.Get("Id"), member.Get("Port")}); {
		case !response.OK():
		case call.Is(ELBv2, "DeregisterTargets"):
			d.left[target] = time.Now()
		case call.Is(ELBv2, "RegisterTargets"):
			delete(d.left, target)
		}
	}
	if !call.Is(ELBv2, "DescribeTargetHealth") {
		return response
	}
	return response.edit("//TargetHealthDescriptions", func(list *etree.Element) {
		for _, target := range slices.Collect(maps.Keys(d.left)) {
			if target.group == group {
				addMember(list, "Target/Id", target.id, "Target/Port", target.port, "TargetHealth/State", "draining")
			}
		}
	})
}
