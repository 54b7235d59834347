package fake

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"
)

// Interceptor stands between a caller and the account, outside its lock;
// proceed carries the call out. An error without proceed fails the call, an
// error after it loses the answer, and nil without it answers empty.
type Interceptor func(ctx context.Context, call Call, proceed func() error) error

// Intercept replaces the interceptor; nil removes it.
func (a *Account) Intercept(interceptor Interceptor) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercept = interceptor
}

func (a *Account) interceptor() Interceptor {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.intercept == nil {
		return func(_ context.Context, _ Call, proceed func() error) error { return proceed() }
	}
	return a.intercept
}

// On limits an interceptor to one operation, such as "RegisterTargets".
func On(operation string, interceptor Interceptor) Interceptor {
	return func(ctx context.Context, call Call, proceed func() error) error {
		if call.Operation != operation {
			return proceed()
		}
		return interceptor(ctx, call, proceed)
	}
}

// APIError returns an AWS error with the code, for an interceptor to return.
func APIError(code string) error { return refuse(code, "injected by the test") }

// Fail refuses calls with the code.
func Fail(code string) Interceptor {
	return func(context.Context, Call, func() error) error { return APIError(code) }
}

// ErrAnswerLost is what LoseAnswer returns.
var ErrAnswerLost = errors.New("connection reset before the answer arrived")

// LoseAnswer is an Interceptor that carries the call out and then fails it.
func LoseAnswer(_ context.Context, _ Call, proceed func() error) error {
	return cmp.Or(proceed(), ErrAnswerLost)
}

// Hang is an Interceptor that waits until the caller gives up.
func Hang(ctx context.Context, _ Call, _ func() error) error {
	<-ctx.Done()
	return ctx.Err()
}

// AnswerEmpty is an Interceptor that succeeds with an empty answer and does nothing.
func AnswerEmpty(context.Context, Call, func() error) error { return nil }

// Lag makes each read answer from the account as it was choose(call) ago, at
// most limit. A nil choose delays every read by limit, and a limit of 0 turns
// lag off. Writes and read-backs never lag. choose must not use the account.
func (a *Account) Lag(limit time.Duration, choose func(Call) time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lag.limit, a.lag.choose = limit, choose
}

type lag struct {
	limit  time.Duration
	choose func(Call) time.Duration
	past   []pastState // oldest first
}

type pastState struct {
	until     time.Time
	resources *Snapshot
}

// remember keeps the state that is about to change.
func (l *lag) remember(s *state) {
	if l.limit == 0 {
		l.past = nil
		return
	}
	l.past = l.since(s.now.Add(-l.limit))
	if len(l.past) > 0 && l.past[len(l.past)-1].until.Equal(s.now) {
		return
	}
	l.past = append(l.past, pastState{s.now, &Snapshot{
		Region: s.Region, VPCs: maps.Clone(s.VPCs), Zones: maps.Clone(s.Zones), Subnets: maps.Clone(s.Subnets),
		RouteTables: maps.Clone(s.RouteTables), SecurityGroups: maps.Clone(s.SecurityGroups),
		Instances: maps.Clone(s.Instances), Interfaces: maps.Clone(s.Interfaces),
		Classics: maps.Clone(s.Classics), NLBs: maps.Clone(s.NLBs), TargetGroups: maps.Clone(s.TargetGroups),
	}})
}

func (l *lag) since(then time.Time) []pastState {
	past := l.past
	for len(past) > 0 && !past[0].until.After(then) {
		past = past[1:]
	}
	return past
}

func (l *lag) rewind(s *state, call Call) {
	behind := l.limit
	if behind > 0 && l.choose != nil {
		behind = min(behind, l.choose(call))
	}
	s.now = s.now.Add(-behind)
	if past := l.since(s.now); len(past) > 0 {
		s.Snapshot = past[0].resources
	}
}
