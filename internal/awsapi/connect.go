package awsapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

const (
	// attemptTimeout runs from dialling to the last byte of the answer.
	attemptTimeout = 10 * time.Second
	maxAttempts    = 5
)

// Connect returns clients that use the SDK's default credential chain and
// honour AWS_ENDPOINT_URL. It makes no call.
func Connect(ctx context.Context, access Access) (Clients, error) {
	return connect(ctx, access, attemptTimeout)
}

func connect(ctx context.Context, access Access, timeout time.Duration) (Clients, error) {
	configured, err := access.load(ctx)
	if err != nil {
		return Clients{}, err
	}
	toSTS := access.stsEndpoint(configured)
	base, err := access.load(ctx, webIdentityVia(toSTS), profileRolesVia(toSTS),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(timeout)),
		config.WithRetryer(newRetryer))
	if err != nil {
		return Clients{}, err
	}
	if access.RoleARN != "" {
		if base.Credentials, err = access.assumeRole(base, toSTS); err != nil {
			return Clients{}, err
		}
	}
	byContext := newContextCredentials(base, toSTS)
	// CloudTrail shows the user agent, which tells this controller's calls from others'.
	fence := &WriteFence{}
	base.APIOptions = append(base.APIOptions,
		awsmiddleware.AddUserAgentKey("cloud-provider-aws-elb"), measure, requireAnswer, fence.guard)
	var pacer *Pacer
	if access.Rates != (Rates{}) {
		pacer = NewPacer(access.Rates)
		base.APIOptions = append(base.APIOptions, pacer.pace)
	}

	ec2Client := callsOf(ec2.NewFromConfig(base,
		overriding(access, ec2Names, ec2.WithSigV4SigningRegion, ec2.WithSigV4SigningName,
			func(o *ec2.Options, url *string) { o.BaseEndpoint = url })))
	elbClient := elb.NewFromConfig(base,
		overriding(access, elbNames, elb.WithSigV4SigningRegion, elb.WithSigV4SigningName,
			func(o *elb.Options, url *string) { o.BaseEndpoint = url }))
	elbv2Client := elbv2.NewFromConfig(base, func(o *elbv2.Options) { o.Credentials = byContext },
		overriding(access, elbv2Names, elbv2.WithSigV4SigningRegion, elbv2.WithSigV4SigningName,
			func(o *elbv2.Options, url *string) { o.BaseEndpoint = url }))
	return Clients{
		Read:  Readers{EC2: ec2Client, ELB: elbClient, ELBV2: elbv2Client},
		Write: Writers{EC2: ec2Client, ELB: elbClient, ELBV2: elbv2Client},
		Pacer: pacer, Fence: fence,
	}, nil
}

func (a Access) load(ctx context.Context, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	options = append(options, config.WithRegion(a.Region))
	if override, ok := a.override(metadataNames); ok {
		options = append(options, config.WithEC2IMDSEndpoint(override.URL))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return aws.Config{}, fmt.Errorf("loading the AWS SDK's settings: %w", err)
	}
	return loaded, nil
}

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = maxAttempts
		// Only successes refill the SDK's quota, so a spell of throttling would switch retries off.
		o.RateLimiter = ratelimit.None
		unlisted := map[string]struct{}{"DependencyThrottle": {}}
		o.Retryables = append(o.Retryables, retry.RetryableErrorCode{Codes: unlisted})
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if errors.Is(err, ErrNoResult) {
				return aws.TrueTernary
			}
			return aws.UnknownTernary
		}))
		o.Throttles = append(o.Throttles, retry.ThrottleErrorCode{Codes: unlisted})
	})
}

// overriding returns the client option that applies a service's override, if it has one.
func overriding[Options any](
	access Access, names []string, signingRegion, signingName func(string) func(*Options),
	setURL func(*Options, *string),
) func(*Options) {
	return func(options *Options) {
		override, ok := access.override(names)
		if !ok {
			return
		}
		setURL(options, &override.URL)
		signingRegion(override.SigningRegion)(options)
		if override.SigningName != "" {
			signingName(override.SigningName)(options)
		}
	}
}
