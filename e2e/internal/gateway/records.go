package gateway

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Record is a call and its outcome.
type Record struct {
	Call
	Arrived, Answered time.Time
	// Status is zero while the call is unanswered.
	Status    int
	ErrorCode string
	// Created is the ID or ARN that AWS gave to the resource that the call made, if any.
	Created string
}

// Records is a call log.
type Records []Record

// Where returns the calls that match.
func (r Records) Where(match func(Call) bool) Records {
	return slices.DeleteFunc(slices.Clone(r), func(record Record) bool { return !match(record.Call) })
}

// Writes returns the calls that asked for a change, whether or not they succeeded.
func (r Records) Writes() Records { return r.Where(Call.IsWrite) }

// String gives one line for each call.
func (r Records) String() string {
	var text strings.Builder
	for _, record := range r {
		outcome := strings.TrimSpace(fmt.Sprint(record.Status, " ", record.ErrorCode))
		fmt.Fprintf(&text, "%s %s %s\n", record.Arrived.Format("15:04:05.000"), outcome, record.Call)
	}
	return text.String()
}
