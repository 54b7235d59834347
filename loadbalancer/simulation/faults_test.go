package simulation

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

// hangLimit is how long the SDK's five attempts take to time out.
const hangLimit = time.Minute

var errTimedOut = errors.New("exceeded maximum number of attempts, 5: request timed out")

// inject replaces the fault that every call meets once the pacer lets it go; nil removes it.
func (r *rig) inject(fault fake.Interceptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

func (r *rig) currentFault() fake.Interceptor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}

func pause(ctx context.Context, wait time.Duration) error {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// hang is a call that never arrives.
func hang(ctx context.Context, _ fake.Call, _ func() error) error {
	if err := pause(ctx, hangLimit); err != nil {
		return err
	}
	return errTimedOut
}

// hangOn makes the chosen calls hang, and returns the condition that one has.
func (r *rig) hangOn(chosen func(fake.Call) bool) condition {
	var met atomic.Bool
	r.inject(func(ctx context.Context, call fake.Call, proceed func() error) error {
		if !chosen(call) {
			return proceed()
		}
		met.Store(true)
		r.say("    ", call.Operation, subjectOf(call), "hangs")
		return hang(ctx, call, proceed)
	})
	return func() error { return errorIf(!met.Load(), "no call has hung") }
}

func operation(names ...string) func(fake.Call) bool {
	return func(call fake.Call) bool { return slices.Contains(names, call.Operation) }
}

func toEC2(call fake.Call) bool { return call.API == fake.EC2 }

// deny makes IAM deny these ELB operations, and no others.
func (r *rig) deny(operations ...string) {
	r.say("IAM denies", operations)
	var actions []string
	for _, name := range operations {
		actions = append(actions, "elasticloadbalancing:"+name)
	}
	r.aws.Deny(actions...)
}

func errorIf(wrong bool, format string, args ...any) error {
	if !wrong {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// field returns a field of a call's input, or the zero value if it has none such.
func field[T any](call fake.Call, name string) (value T) {
	input := reflect.ValueOf(call.Input).Elem()
	if at, found := fieldsOf(input.Type())[name]; found {
		value, _ = reflect.TypeAssert[T](input.Field(at))
	}
	return value
}

// fieldIndexes saves FieldByName's search, which is slow for a name that is absent.
var fieldIndexes sync.Map

func fieldsOf(input reflect.Type) map[string]int {
	if known, ok := fieldIndexes.Load(input); ok {
		return known.(map[string]int)
	}
	indexes := map[string]int{}
	for i := range input.NumField() {
		indexes[input.Field(i).Name] = i
	}
	fieldIndexes.Store(input, indexes)
	return indexes
}

// resourceOf returns the name, ID or ARN of what a call is about.
func resourceOf(call fake.Call) string {
	for _, name := range []string{
		"GroupId", "LoadBalancerName", "LoadBalancerArn", "ListenerArn", "TargetGroupArn", "Name", "GroupName",
	} {
		if value := field[*string](call, name); value != nil {
			return *value
		}
	}
	return ""
}

// targetsOf returns the instances that a call registers or deregisters.
func targetsOf(call fake.Call) (ids []string) {
	for _, instance := range field[[]elbtypes.Instance](call, "Instances") {
		ids = append(ids, *instance.InstanceId)
	}
	for _, target := range field[[]v2types.TargetDescription](call, "Targets") {
		ids = append(ids, *target.Id)
	}
	return ids
}

// subjectOf words a call for the story.
func subjectOf(call fake.Call) string {
	resource := resourceOf(call)
	words := append([]string{resource[strings.LastIndex(resource, ":")+1:]}, targetsOf(call)...)
	for _, permission := range field[[]ec2types.IpPermission](call, "IpPermissions") {
		words = append(words, fmt.Sprint(*permission.IpProtocol, "/", aws.ToInt32(permission.FromPort)))
		for _, source := range permission.IpRanges {
			words = append(words, *source.CidrIp)
		}
		for _, source := range permission.Ipv6Ranges {
			words = append(words, *source.CidrIpv6)
		}
		for _, source := range permission.UserIdGroupPairs {
			words = append(words, *source.GroupId)
		}
	}
	return strings.Join(words, " ")
}
