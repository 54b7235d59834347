package awsapi

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
)

// Code returns the AWS error code anywhere in err's chain, or "".
func Code(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return apiErr.ErrorCode()
	}
	return ""
}

func hasCode(err error, codes ...string) bool { return slices.Contains(codes, Code(err)) }

// IsNotFound reports that the resource is absent, or too new to be seen.
func IsNotFound(err error) bool { return strings.HasSuffix(Code(err), "NotFound") }

// IsDuplicate reports that what the call would create is already there.
func IsDuplicate(err error) bool {
	code := Code(err)
	return strings.HasPrefix(code, "Duplicate") || strings.HasSuffix(code, ".Duplicate") || code == "RouteAlreadyExists"
}

// IsInUse reports that something still refers to the resource. It usually passes by itself.
func IsInUse(err error) bool { return hasCode(err, "DependencyViolation", "ResourceInUse") }

// IsDenied reports a missing IAM permission.
func IsDenied(err error) bool {
	return hasCode(err, "AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
}

// IsThrottled reports that the account is over a request rate.
func IsThrottled(err error) bool {
	return hasCode(err, "Throttling", "ThrottlingException", "RequestLimitExceeded", "DependencyThrottle")
}

// IsOutage reports that EC2 blames itself for the failure.
func IsOutage(err error) bool {
	return hasCode(err, "InternalError", "InternalFailure", "ServerInternal", "ServiceUnavailable", "Unavailable")
}

// IsInvalidTarget reports that ELB refused a whole batch for some instance in it.
func IsInvalidTarget(err error) bool {
	return hasCode(err, "InvalidTarget", "InvalidInstance", "TooManyRegistrationsForTargetId")
}

// MayBeOneTarget reports that ELB refused a batch for something that need not hold for all of its targets.
func MayBeOneTarget(err error) bool {
	isAboutCaller := IsDenied(err) || IsThrottled(err) || hasCode(err, "ExpiredToken", "InvalidClientTokenId",
		"RequestExpired", "SignatureDoesNotMatch", "UnrecognizedClientException")
	return Code(err) != "" && !isAboutCaller && !IsOutage(err) && !IsNotFound(err)
}

// IsUnknownParameter reports that EC2 does not take a parameter, as in a region that has not got it yet.
func IsUnknownParameter(err error) bool {
	return hasCode(err, "UnknownParameter") || strings.HasPrefix(Code(err), "InvalidParameter")
}

// IsTargetQuota reports that the load balancer takes no more targets.
func IsTargetQuota(err error) bool { return hasCode(err, "TooManyTargets") }

// IsRuleQuota reports that the security group takes no more rules.
func IsRuleQuota(err error) bool { return hasCode(err, "RulesPerSecurityGroupLimitExceeded") }

// IsRefusedEdit reports that ELB will not make this change to this resource.
func IsRefusedEdit(err error) bool { return hasCode(err, "InvalidConfigurationRequest") }

// IsValidation reports that ELB does not take some parameter.
func IsValidation(err error) bool { return hasCode(err, "ValidationError") }

// IsRefusedValue reports that ELB does not take a key or a value, or not beside the others that it has.
func IsRefusedValue(err error) bool { return IsRefusedEdit(err) || IsValidation(err) }

// IsDeletionProtected reports that deletion protection stopped DeleteLoadBalancer.
func IsDeletionProtected(err error) bool { return hasCode(err, "OperationNotPermitted") }

var deniedAction = regexp.MustCompile(`not authorized to perform: ([a-z0-9]+:\w+)`)

// DeniedAction returns the IAM action that a denial names, or else the call's. ELB takes some in the caller's name.
func DeniedAction(err error) string {
	if named := deniedAction.FindStringSubmatch(err.Error()); named != nil {
		return named[1]
	}
	return Action(err)
}

// Action returns the IAM action of the call that failed, such as "ec2:CreateTags", or "".
func Action(err error) string {
	call, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return ""
	}
	return iamAction(call.ServiceID, call.OperationName)
}

func iamAction(service, operation string) string {
	if strings.HasPrefix(service, "Elastic Load Balancing") {
		return "elasticloadbalancing:" + operation
	}
	return strings.ToLower(service) + ":" + operation
}

// Ignore returns nil if err is of the given class, and err otherwise.
func Ignore(class func(error) bool, err error) error {
	if class(err) {
		return nil
	}
	return err
}

// Brief rewords an SDK error as the action and AWS's answer. Without the request
// ID, repeats of one failure merge into one event.
func Brief(err error) error {
	apiErr, ok := errors.AsType[smithy.APIError](err)
	call, isCall := errors.AsType[*smithy.OperationError](err)
	if !ok || !isCall {
		return err
	}
	brief := Action(err) + ": " + apiErr.ErrorCode() + ": " + apiErr.ErrorMessage()
	return briefError{err, strings.Replace(err.Error(), call.Error(), brief, 1)}
}

type briefError struct {
	error
	message string
}

func (e briefError) Error() string { return e.message }
func (e briefError) Unwrap() error { return e.error }
