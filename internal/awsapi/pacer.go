package awsapi

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// Urgency orders the calls that wait for one bucket.
type Urgency int

// The urgencies, the most urgent first. The zero value is Ordinary.
const (
	Removal Urgency = iota - 2
	Registration
	Ordinary
	Background
)

type place struct {
	urgency Urgency
	since   time.Time
}

type (
	placeKey   struct{}
	prepaidKey struct{}
)

// WithUrgency makes ctx's calls wait as urgently as given, in order of since among equals.
func WithUrgency(ctx context.Context, urgency Urgency, since time.Time) context.Context {
	return context.WithValue(ctx, placeKey{}, place{urgency, since})
}

// After a throttle a bucket's rate is halved, down to a floor, and climbs back over recoveryTime.
const (
	recoveryTime = 30 * time.Second
	// throttleEcho is how long further throttles count as the same one: calls in flight all get it.
	throttleEcho = time.Second
	slowestShare = 0.1
	// Any call may be throttled for its own bucket's sake, so the shared one keeps enough for removals.
	slowestAccountShare = 0.5
)

// Pacer keeps calls within AWS's request limits, and lets the urgent ones go first.
type Pacer struct {
	rates Rates

	mu      sync.Mutex
	buckets map[bucketName]*bucket
	waiting []*waiter
	timer   *time.Timer
}

type bucket struct {
	*rate.Limiter
	full, floor, slowedTo float64
	slowedAt              time.Time
}

type waiter struct {
	place
	buckets []*bucket
	granted chan struct{}
}

// NewPacer returns a Pacer with full buckets.
func NewPacer(rates Rates) *Pacer { return &Pacer{rates: rates, buckets: map[bucketName]*bucket{}} }

// The ELB APIs, as AwaitRegistration knows them.
const (
	ELB   = elb.ServiceID
	ELBV2 = elbv2.ServiceID
)

// Token is a registration call that has been paid for.
type Token struct {
	service string
	used    atomic.Bool
}

// AwaitRegistration waits for the rate token of a register or deregister call to an ELB
// API, so that the caller can work out what to send when it can be sent.
func (p *Pacer) AwaitRegistration(ctx context.Context, service string) (*Token, error) {
	if err := p.await(ctx, service, "Register"); err != nil {
		return nil, err
	}
	return &Token{service: service}, nil
}

// WithToken lets ctx's first registration call go without waiting.
func WithToken(ctx context.Context, token *Token) context.Context {
	return context.WithValue(ctx, prepaidKey{}, token)
}

// pace sits inside the retry loop, since a retry costs a token too, and before signing.
func (p *Pacer) pace(stack *middleware.Stack) error {
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Pace", p.paceAttempt), "Retry", middleware.After)
}

func (p *Pacer) paceAttempt(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (out middleware.FinalizeOutput, metadata middleware.Metadata, err error) {
	service, operation := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)
	err = p.Do(ctx, service, operation, func(ctx context.Context) (err error) {
		out, metadata, err = next.HandleFinalize(ctx, in)
		return err
	})
	return out, metadata, err
}

// Do makes one attempt at a call, on ctx's prepaid turn or once it has a token, and slows down if it is throttled.
func (p *Pacer) Do(ctx context.Context, service, operation string, attempt func(context.Context) error) error {
	token, _ := ctx.Value(prepaidKey{}).(*Token)
	if token == nil || token.service != service || !isRegistration(operation) || token.used.Swap(true) {
		if err := p.await(ctx, service, operation); err != nil {
			return err
		}
	}
	defer follow(ctx)()
	err := attempt(ctx)
	if IsThrottled(err) {
		p.slowDown(service, operation)
	}
	return err
}

func (p *Pacer) await(ctx context.Context, service, operation string) error {
	at, placed := ctx.Value(placeKey{}).(place)
	if !placed {
		at.since = time.Now()
	}
	if isRegistration(operation) {
		at.urgency = min(at.urgency, Registration)
		if operation[0] == 'D' {
			at.urgency = Removal
		}
	}
	w := &waiter{place: at, granted: make(chan struct{})}
	p.mu.Lock()
	w.buckets = p.bucketsOf(service, operation)
	behind, _ := slices.BinarySearchFunc(p.waiting, w, func(other, w *waiter) int {
		return cmp.Or(cmp.Compare(other.urgency, w.urgency), other.since.Compare(w.since), -1)
	})
	p.waiting = slices.Insert(p.waiting, behind, w)
	p.grant()
	p.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	before := len(p.waiting)
	p.waiting = slices.DeleteFunc(p.waiting, func(other *waiter) bool { return other == w })
	if len(p.waiting) == before {
		return nil // It was granted meanwhile, and the token is spent.
	}
	return ctx.Err()
}

func (p *Pacer) bucketsOf(service, operation string) []*bucket {
	var buckets []*bucket
	for name, limit := range p.rates.bucketsOf(service, operation) {
		if p.buckets[name] == nil {
			floor := slowestShare
			if name.category == accountCategory {
				floor = slowestAccountShare
			}
			// One token is kept back, as calls do not reach AWS as evenly as they leave.
			p.buckets[name] = &bucket{Limiter: rate.NewLimiter(rate.Limit(limit.PerSecond),
				max(1, limit.Burst-1)), full: limit.PerSecond, floor: floor * limit.PerSecond}
		}
		buckets = append(buckets, p.buckets[name])
	}
	return buckets
}

// grant lets every waiter go that can, in order, and sets the timer for the next.
func (p *Pacer) grant() {
	now := time.Now()
	for _, b := range p.buckets {
		if float64(b.Limit()) < b.full {
			b.SetLimitAt(now,
				rate.Limit(min(b.full, b.slowedTo+b.full*now.Sub(b.slowedAt).Seconds()/recoveryTime.Seconds())))
		}
	}
	soonest := time.Second
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		var wait time.Duration
		for _, b := range w.buckets {
			wait = max(wait, time.Duration((1-b.TokensAt(now))/float64(b.Limit())*float64(time.Second)))
		}
		if wait > 0 {
			soonest = min(soonest, wait)
			return false
		}
		for _, b := range w.buckets {
			b.ReserveN(now, 1)
		}
		close(w.granted)
		return true
	})
	if p.timer != nil {
		p.timer.Stop()
	}
	if len(p.waiting) > 0 {
		p.timer = time.AfterFunc(soonest, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.grant()
		})
	}
}

// slowDown gives way to the others in the account, who have emptied a bucket that looked full from here.
func (p *Pacer) slowDown(service, operation string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, b := range p.bucketsOf(service, operation) {
		if now.Sub(b.slowedAt) >= throttleEcho {
			b.slowedTo, b.slowedAt = max(b.floor, float64(b.Limit())/2), now
			b.SetLimitAt(now, rate.Limit(b.slowedTo))
			b.ReserveN(now, max(0, int(b.TokensAt(now))))
		}
	}
}
