package awsapi

import (
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// credentialsMargin renews an assumed role before a call in flight can outlive it.
const credentialsMargin = time.Minute

// stsEndpoint returns the option that sends a client to the configured STS endpoint. The SDK builds
// its credential chain before it reads AWS_ENDPOINT_URL, so the chain's own clients need it too.
func (a Access) stsEndpoint(configured aws.Config) func(*sts.Options) {
	url := sts.NewFromConfig(configured).Options().BaseEndpoint
	override := overriding(a, stsNames, sts.WithSigV4SigningRegion, sts.WithSigV4SigningName,
		func(o *sts.Options, url *string) { o.BaseEndpoint = url })
	return func(o *sts.Options) {
		o.BaseEndpoint = url
		override(o)
	}
}

func webIdentityVia(endpoint func(*sts.Options)) config.LoadOptionsFunc {
	return config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
		if client, ok := o.Client.(*sts.Client); ok {
			o.Client = sts.New(client.Options(), endpoint)
		}
	})
}

func profileRolesVia(endpoint func(*sts.Options)) config.LoadOptionsFunc {
	return config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
		if client, ok := o.Client.(*sts.Client); ok {
			o.Client = sts.New(client.Options(), endpoint)
		}
	})
}

// assumeRole sends the headers that a trust policy reads as aws:SourceAccount and aws:SourceArn.
func (a Access) assumeRole(base aws.Config, endpoint func(*sts.Options)) (aws.CredentialsProvider, error) {
	role, err := arn.Parse(a.RoleARN)
	if err != nil {
		return nil, fmt.Errorf("role %q: %w", a.RoleARN, err)
	}
	headers := []func(*middleware.Stack) error{smithyhttp.SetHeaderValue("x-amz-source-account", role.AccountID)}
	if a.SourceARN != "" {
		headers = append(headers, smithyhttp.SetHeaderValue("x-amz-source-arn", a.SourceARN))
	}
	client := sts.NewFromConfig(base, sts.WithAPIOptions(headers...), endpoint)
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(client, a.RoleARN), renewEarly), nil
}

func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = credentialsMargin }
