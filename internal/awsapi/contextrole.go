package awsapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"k8s.io/utils/lru"
)

// Role is one to assume for a target group in another account. The zero value is none.
type Role struct{ ARN, ExternalID string }

type roleKey struct{}

// WithRole has the context's calls to ELBv2 made as the role. Calls to EC2 stay in the cluster's account.
func WithRole(ctx context.Context, role Role) context.Context {
	return context.WithValue(ctx, roleKey{}, role)
}

// RoleOf returns what WithRole has set.
func RoleOf(ctx context.Context) Role {
	role, _ := ctx.Value(roleKey{}).(Role)
	return role
}

// mostRoles bounds the cache, as a namespace chooses its external IDs.
const mostRoles = 1000

// contextCredentials are those of a call's role, or else the controller's own.
type contextCredentials struct {
	own     aws.CredentialsProvider
	sts     *sts.Client
	assumed *lru.Cache
}

func newContextCredentials(base aws.Config, endpoint func(*sts.Options)) contextCredentials {
	return contextCredentials{base.Credentials, sts.NewFromConfig(base, endpoint), lru.New(mostRoles)}
}

func (c contextCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	role := RoleOf(ctx)
	if role.ARN == "" {
		return c.own.Retrieve(ctx)
	}
	cached, found := c.assumed.Get(role)
	if !found {
		provider := stscreds.NewAssumeRoleProvider(c.sts, role.ARN, func(o *stscreds.AssumeRoleOptions) {
			if role.ExternalID != "" {
				o.ExternalID = &role.ExternalID
			}
		})
		cached = aws.NewCredentialsCache(provider, renewEarly)
		c.assumed.Add(role, cached)
	}
	return cached.(aws.CredentialsProvider).Retrieve(ctx)
}
