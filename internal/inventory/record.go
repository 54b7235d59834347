package inventory

import (
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// record is the history of asking for one instance. The zero value was never asked for.
type record struct {
	// instance is nil until EC2 has shown it, and is never erased.
	instance *Instance
	// call numbers the latest call that answered, so that a slow one cannot undo it.
	call uint64
	// answeredAt is when that call ended, and err is its failure.
	answeredAt time.Time
	err        error
	// missing is set when that call succeeded without the instance.
	missing bool
	// missingFor is the time between such calls since the instance last showed.
	// Time around a failed call does not count: it proves nothing.
	missingFor time.Duration

	retryAt time.Time
}

func (r record) running() bool {
	return r.instance != nil && r.instance.State == ec2types.InstanceStateNameRunning
}

// confirmed reports whether the latest call showed the instance running.
func (r record) confirmed() bool { return r.running() && r.err == nil && !r.missing }

func (r record) mayRetry(now time.Time) bool { return !now.Before(r.retryAt) }

func (r record) olderThan(age time.Duration, now time.Time) bool {
	return !now.Before(r.answeredAt.Add(age))
}

// after returns the record once a call has ended. shown is nil if the call failed or left the instance out.
func (r record) after(call uint64, shown *Instance, err error, now time.Time) record {
	missing := shown == nil && err == nil
	switch {
	case shown != nil:
		r.instance, r.missingFor, err = shown, 0, nil
	case missing && r.missing:
		r.missingFor += now.Sub(r.answeredAt)
	}
	r.call, r.answeredAt, r.err, r.missing = call, now, err, missing
	return r
}
