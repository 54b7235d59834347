package gateway

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/beevik/etree"
)

// TargetLife gives NLB targets the states that the emulator skips. There, each is healthy at once and gone at once.
type TargetLife struct {
	// Initial is how long a new target waits for its first health check, and Draining how long it stays listed.
	Initial, Draining time.Duration
	// InitialSpread makes each target wait up to that much longer. The waits are the same in every run.
	InitialSpread time.Duration

	mu              sync.Mutex
	random          *rand.Rand
	healthyAt, left map[Target]time.Time
	deadPort        string
}

// Target is an instance or address on a port of a target group.
type Target struct{ Group, ID, Port string }

// Kill makes the targets on a port fail their health checks, and all others pass.
func (l *TargetLife) Kill(port string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deadPort = port
}

// HealthySince returns the registered targets that are healthy.
func (l *TargetLife) HealthySince() map[Target]time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	healthy := map[Target]time.Time{}
	for target, at := range l.healthyAt {
		if time.Since(at) >= 0 && target.Port != l.deadPort {
			healthy[target] = at
		}
	}
	return healthy
}

// Intercept is the TargetLife's Interceptor.
func (l *TargetLife) Intercept(ctx context.Context, call Call, next Handler) Response {
	response, group := next(ctx, call), call.Params.Get("TargetGroupArn")
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.left == nil {
		l.healthyAt, l.left = map[Target]time.Time{}, map[Target]time.Time{}
		l.random = rand.New(rand.NewPCG(1, 1))
	}
	for _, member := range call.Members("Targets.member") {
		switch target := (Target{group, member.Get("Id"), member.Get("Port")}); {
		case !response.OK():
		case call.Is(ELBv2, "DeregisterTargets"):
			l.left[target] = time.Now()
			delete(l.healthyAt, target)
		case call.Is(ELBv2, "RegisterTargets") && l.healthyAt[target].IsZero():
			l.healthyAt[target] = time.Now().Add(l.Initial + time.Duration(l.random.Float64()*float64(l.InitialSpread)))
			delete(l.left, target)
		}
	}
	if !call.Is(ELBv2, "DescribeTargetHealth") {
		return response
	}
	return response.edit("//TargetHealthDescriptions", func(list *etree.Element) { l.describe(group, list) })
}

func (l *TargetLife) describe(group string, list *etree.Element) {
	for _, member := range list.ChildElements() {
		target := Target{group, textOf(member, "Target/Id"), textOf(member, "Target/Port")}
		if time.Now().Before(l.healthyAt[target]) {
			setText(member, "TargetHealth/State", "initial")
			setText(member, "TargetHealth/Reason", "Elb.RegistrationInProgress")
		} else if target.Port == l.deadPort {
			setText(member, "TargetHealth/State", "unhealthy")
			setText(member, "TargetHealth/Reason", "Target.FailedHealthChecks")
		}
	}
	for target, at := range l.left {
		if target.Group == group && time.Since(at) < l.Draining {
			addMember(list, "Target/Id", target.ID, "Target/Port", target.Port, "TargetHealth/State", "draining")
		}
	}
}
