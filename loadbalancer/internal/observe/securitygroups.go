package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
)

// SecurityGroups reads the VPC's, and keeps them in step with this process's writes.
type SecurityGroups struct {
	account
	cache        *cache[securitygroup.Groups]
	unseenWrites unseenWrites

	mu sync.Mutex
	// revocations is shared with its readers: replace it, never modify it.
	revocations []*revocation
}

// RereadIn returns when a read can tell what came of writes that failed, or 0 if none has.
func (s *SecurityGroups) RereadIn() time.Duration { return s.unseenWrites.nextReread(s.clock.Now()) }

// Last returns the VPC's groups as last read and written, or nil before the first read.
func (s *SecurityGroups) Last() securitygroup.Groups {
	// In this order, a revocation that ends in between shows in the groups.
	revocations := s.currentRevocations()
	groups, _ := s.cache.last()
	for _, r := range revocations {
		groups = groups.Editing(r.groupID, func(group *securitygroup.Group) { group.MarkMaybeRevoked(r.rules) })
	}
	return groups
}

// Changed takes a write to a security group.
func (s *SecurityGroups) Changed(edit func(securitygroup.Groups) securitygroup.Groups) {
	s.cache.wrote(edit)
}

// NoteFailure takes a write that may or may not have taken effect.
func (s *SecurityGroups) NoteFailure() { s.unseenWrites.note(s.clock.Now()) }

// Read returns the VPC's groups as they are now, and those others of which the IDs are given.
func (s *SecurityGroups) Read(ctx context.Context, ids ...string) (securitygroup.Groups, error) {
	return s.readWith(ctx, ids, readNow)
}

func (s *SecurityGroups) readVPC(ctx context.Context, maxAge time.Duration) (securitygroup.Groups, error) {
	if s.unseenWrites.rereadIsDue(s.clock.Now()) {
		maxAge = readNow
	}
	var began time.Time
	groups, err := s.cache.get(ctx, maxAge, func(ctx context.Context) (securitygroup.Groups, error) {
		began = s.clock.Now()
		found, err := s.list(ctx, s.inVPC()...)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("EC2 lists no security group in %s, which cannot be", s.cluster.VPCID)
		}
		if err != nil {
			return nil, err
		}
		shared, err := s.listByID(ctx, slices.Collect(maps.Keys(s.Last().Where(isFromAnotherVPC))))
		maps.Copy(found, shared)
		return found, err
	})
	if err == nil && !began.IsZero() {
		s.unseenWrites.noteRead(began)
	}
	return groups, err
}

func (s *SecurityGroups) list(ctx context.Context, filters ...ec2types.Filter) (securitygroup.Groups, error) {
	input := &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: aws.Int32(1000)}
	found, err := awsapi.Collect(ctx, ec2.NewDescribeSecurityGroupsPaginator(s.aws.EC2, input),
		func(page *ec2.DescribeSecurityGroupsOutput) []ec2types.SecurityGroup { return page.SecurityGroups })
	return securitygroup.Describe(found, s.cluster.VPCID), err
}

// Refresh reads the groups unless the last read is younger than maxAge.
func (s *SecurityGroups) Refresh(ctx context.Context, maxAge time.Duration, ids ...string) error {
	_, err := s.readWith(ctx, ids, maxAge)
	return err
}
