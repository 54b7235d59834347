package securitygroup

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
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/shared"
)

// Group is a security group. It is shared: never modify one.
type Group struct {
	ID, Name, Description string
	Tags                  awsapi.Tags
	Rules                 Rules
}

// Groups is the VPC's security groups by ID, at one moment. It is shared too.
type Groups map[string]*Group

// Named returns the group with this name, or nil.
func (g Groups) Named(name string) *Group {
	for _, group := range g {
		if group.Name == name {
			return group
		}
	}
	return nil
}

// Ref returns a group's ID, or its name while the plan has yet to create it.
func (g Groups) Ref(name string) string {
	if group := g.Named(name); group != nil {
		return group.ID
	}
	return name
}

// WithIDs returns the rules with an ID for each source group that was named before it existed.
func (g Groups) WithIDs(rules Rules) Rules {
	resolved := Rules{}
	for rule, description := range rules {
		if rule.fromGroup() {
			rule.Source = g.Ref(rule.Source)
		}
		resolved[rule] = description
	}
	return resolved
}

// Identify returns the ID of the one group with this ID or Name tag.
func (g Groups) Identify(name string) (string, error) {
	var ids []string
	for id, group := range g {
		if id == name || group.Tags["Name"] == name {
			ids = append(ids, id)
		}
	}
	if len(ids) != 1 {
		return name, fmt.Errorf("%d security groups have the ID or Name %q", len(ids), name)
	}
	return ids[0], nil
}

// RulesFrom returns the rules, on any group, that admit this one.
func (g Groups) RulesFrom(id string) Rules {
	rules := Rules{}
	for _, group := range g {
		maps.Copy(rules, group.Rules.where(func(rule Rule, _ string) bool { return rule.Source == id }))
	}
	return rules
}

// Where returns the groups that pass the test.
func (g Groups) Where(keep func(*Group) bool) Groups {
	kept := Groups{}
	for id, group := range g {
		if keep(group) {
			kept[id] = group
		}
	}
	return kept
}

// admit reports whether any other group has a rule from this one.
func (g Groups) admit(id string) bool { return len(g.admitting(id)) > 0 }

func (g Groups) admitting(id string) []string {
	var ids []string
	for _, group := range g {
		if group.ID != id && group.Rules.admits(id) {
			ids = append(ids, group.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// Store is the one view of the VPC's security groups: the last read, plus this
// process's writes that the read may not show yet.
type Store struct {
	cluster awsapi.Cluster
	clock   clock.PassiveClock
	lag     time.Duration
	reads   *shared.Value[struct{}]
	// Stranded is called when a rule that another load balancer needs was lost.
	Stranded func()

	creating singleflight.Group

	mu      sync.Mutex
	groups  Groups
	journal []edit
	claims  map[string]claim
}

type edit struct {
	at    time.Time
	apply func(Groups)
}

// journalLife outlasts the slowest read, so that none can miss a write made while it ran.
const journalLife = 10 * time.Minute

// NewStore returns an empty Store. lag is how far a read may trail a write.
func NewStore(reader awsapi.EC2Reader, cluster awsapi.Cluster, clock clock.PassiveClock, lag time.Duration) *Store {
	s := &Store{cluster: cluster, clock: clock, lag: lag, claims: map[string]claim{}, Stranded: func() {}}
	s.reads = shared.New(clock, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.read(ctx, reader) })
	return s
}

// Observe returns the groups, from a read that is less than maxAge old.
func (s *Store) Observe(ctx context.Context, maxAge time.Duration) (Groups, error) {
	if _, err := s.reads.Get(ctx, maxAge); err != nil {
		return nil, err
	}
	return s.Current(), nil
}

// Current returns the groups as last seen.
func (s *Store) Current() Groups {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.groups
}

// Resolve turns Refs into IDs, once the plan has created the groups.
func (s *Store) Resolve(refs []string) []string {
	groups := s.Current()
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = groups.Ref(ref)
	}
	return ids
}

func (s *Store) read(ctx context.Context, reader awsapi.EC2Reader) error {
	started := s.clock.Now()
	input := &ec2.DescribeSecurityGroupsInput{Filters: []ec2types.Filter{awsapi.Filter("vpc-id", s.cluster.VPCID)}, MaxResults: aws.Int32(1000)}
	found, err := awsapi.Collect(ctx, ec2.NewDescribeSecurityGroupsPaginator(reader, input),
		func(page *ec2.DescribeSecurityGroupsOutput) []ec2types.SecurityGroup { return page.SecurityGroups })
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return fmt.Errorf("EC2 lists no security group in %s, which cannot be", s.cluster.VPCID)
	}
	groups := make(Groups, len(found))
	for _, group := range found {
		groups[aws.ToString(group.GroupId)] = &Group{
			ID: aws.ToString(group.GroupId), Name: aws.ToString(group.GroupName), Description: aws.ToString(group.Description),
			Tags: awsapi.TagsFromEC2(group.Tags), Rules: rulesFrom(group.IpPermissions),
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, edit := range s.journal {
		if edit.at.After(started.Add(-s.lag)) {
			edit.apply(groups)
		}
	}
	s.groups = groups
	return nil
}

// wrote takes the result of a write: the edit if it succeeded, and else doubt,
// since a failed call may have taken effect.
func (s *Store) wrote(err error, apply func(Groups)) error {
	if err != nil {
		s.reads.Forget()
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	s.journal = append(slices.DeleteFunc(s.journal, func(e edit) bool { return now.Sub(e.at) > journalLife }), edit{now, apply})
	s.groups = maps.Clone(s.groups)
	apply(s.groups)
	return nil
}

// editing returns an edit that changes a copy of one group.
func editing(id string, change func(*Group)) func(Groups) {
	return func(groups Groups) {
		if old := groups[id]; old != nil {
			group := *old
			group.Rules, group.Tags = maps.Clone(old.Rules), maps.Clone(old.Tags)
			change(&group)
			groups[id] = &group
		}
	}
}
