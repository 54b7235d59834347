package fake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

func validTag(key, value string) bool {
	return key != "" && utf8.RuneCountInString(key) <= 128 && utf8.RuneCountInString(value) <= 256 && !reservedTag(key)
}

func reservedTag(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }

func (s *state) overTagQuota(tags awsapi.Tags) bool {
	return len(slices.DeleteFunc(tags.Keys(), reservedTag)) > s.Quotas.TagsPerResource
}

func (s *state) addEC2Tags(tags awsapi.Tags, list []ec2types.Tag) error {
	added := awsapi.TagsFromEC2(list)
	maps.Copy(tags, added)
	return cmp.Or(
		refuseIf(len(list) == 0, missingParameter, "Tags are required"),
		refuseIf(len(added) < len(list), invalidValue, "Duplicate tag key"),
		firstError(added.Keys(), func(key string) error {
			return refuseIf(!validTag(key, added[key]), invalidValue, "Invalid tag %q", key)
		}),
		refuseIf(s.overTagQuota(tags), "TagLimitExceeded", "The maximum number of tags has been reached"))
}

// retagging is a change of tags that is checked, but not yet stored.
type retagging struct {
	tags  awsapi.Tags
	store func()
	err   error
}

func stageTags[T any](table map[string]T, key string, missing error, tags func(*T) awsapi.Tags) retagging {
	resource, ok := table[key]
	if !ok {
		return retagging{err: missing}
	}
	resource = clone(resource)
	return retagging{tags: tags(&resource), store: func() { table[key] = resource }}
}

// retag changes the tags of every resource, or of none.
func retag(ids []string, stage func(string) retagging, change func(awsapi.Tags) error) error {
	err := firstError(mapped(ids, stage), func(r retagging) error {
		if r.err != nil {
			return r.err
		}
		return change(r.tags)
	})
	if err != nil {
		return err
	}
	// Staged afresh, since two listeners can live in one stored load balancer.
	return firstError(ids, func(id string) error {
		r := stage(id)
		defer r.store()
		return change(r.tags)
	})
}

func (s *state) stageEC2Tags(id string) retagging {
	switch prefix, _, _ := strings.Cut(id, "-"); prefix {
	case "i":
		return stageTags(s.Instances, id, absent(instanceNotFound, id), func(r *Instance) awsapi.Tags { return r.Tags })
	case "sg":
		return stageTags(s.SecurityGroups, id, absent(groupNotFound, id), func(r *SecurityGroup) awsapi.Tags {
			return r.Tags
		})
	case "subnet":
		return stageTags(s.Subnets, id, absent(subnetIDNotFound, id), func(r *Subnet) awsapi.Tags { return r.Tags })
	case "rtb":
		return stageTags(s.RouteTables, id, absent(routeTableNotFound, id), func(r *RouteTable) awsapi.Tags {
			return r.Tags
		})
	}
	return retagging{err: refuse("InvalidID", "The ID '%s' is not valid", id)}
}

func (s *state) retagEC2(ids []string, change func(awsapi.Tags) error) error {
	if len(ids) == 0 || len(ids) > 1000 {
		return refuse(invalidValue, "A call takes 1 to 1000 resources")
	}
	return retag(ids, s.stageEC2Tags, change)
}

func (c ec2API) CreateTags(
	ctx context.Context, in *ec2.CreateTagsInput, _ ...func(*ec2.Options),
) (*ec2.CreateTagsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.CreateTagsOutput, error) {
		out := &ec2.CreateTagsOutput{}
		return out, s.retagEC2(in.Resources, func(tags awsapi.Tags) error { return s.addEC2Tags(tags, in.Tags) })
	})
}

// DeleteTags with no tags deletes all of them, and with a value only a tag that has it.
func (c ec2API) DeleteTags(
	ctx context.Context, in *ec2.DeleteTagsInput, _ ...func(*ec2.Options),
) (*ec2.DeleteTagsOutput, error) {
	return serve(ctx, c.account, in, func(s *state) (*ec2.DeleteTagsOutput, error) {
		return &ec2.DeleteTagsOutput{}, s.retagEC2(in.Resources, func(tags awsapi.Tags) error {
			if len(in.Tags) == 0 {
				maps.DeleteFunc(tags, func(key, _ string) bool { return !reservedTag(key) })
			}
			return firstError(in.Tags, func(tag ec2types.Tag) error {
				key := aws.ToString(tag.Key)
				if tag.Value == nil || *tag.Value == tags[key] {
					delete(tags, key)
				}
				return refuseIf(!validTag(key, ""), invalidValue, "Invalid tag %q", key)
			})
		})
	})
}
