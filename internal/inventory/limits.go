package inventory

import "time"

const (
	// EC2 takes 200 filter values in a call and gives 1,000 instances in a page.
	maxFilterValues = 200
	pageSize        = 1000
	// parallelCalls bounds the memory that undecoded answers hold.
	parallelCalls = 4
	// maxSingleReads bounds the calls that one failed read adds while EC2 is in trouble.
	maxSingleReads = 8

	// patience is how long a read may keep the next one waiting.
	patience = 2 * time.Second
	// readTimeout covers every call, page and retry of one read.
	readTimeout = 2 * time.Minute

	// A new instance usually shows within seconds; a stopped one can stay so for days.
	firstBackoff = time.Second
	maxBackoff   = time.Minute

	// refreshInterval bounds how long a changed tag or security group goes unseen.
	refreshInterval = 3 * time.Minute
	// unclaimedLifetime spares an instance that was read just before its Node got a provider ID.
	unclaimedLifetime = time.Minute
	// locationLifetime is less than an instance takes to boot, so a reused address cannot mislead.
	locationLifetime = 10 * time.Second
)
