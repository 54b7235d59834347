package loadbalancer

import (
	"math"
	"time"
)

const (
	// syncTimeout bounds one sync, waits for the rate limits included. Each call has a much shorter one.
	syncTimeout = 5 * time.Minute
	// learnTimeout is how long a sync waits for EC2 before it goes on with what is known.
	learnTimeout = 5 * time.Second
	// readLag is how far a read is taken to trail a write. Until it has passed, "not there" proves nothing.
	readLag = 5 * time.Second

	// startupMaxAge lets the first sync of every Service share one listing.
	startupMaxAge = time.Minute
	// driftMaxAge lets drift checks that are close in time share a read of the VPC.
	driftMaxAge = 30 * time.Second
	// anyAge is for node changes, which take what is remembered.
	anyAge = time.Duration(math.MaxInt64)

	// retryDelay is the wait before looking again at what should pass by itself.
	retryDelay = 5 * time.Second
	// drainingDelay is the wait before asking whether targets have drained.
	drainingDelay = time.Minute
	// ceilingLife is how long a quota that ELB has enforced is believed. It may be raised.
	ceilingLife = time.Hour
	// An instance that ELB refused is tried again after a wait that doubles between these.
	firstRejectionDelay = 10 * time.Second
	lastRejectionDelay  = 10 * time.Minute
)
