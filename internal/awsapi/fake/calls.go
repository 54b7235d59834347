package fake

import (
	"context"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"
)

// API names a service as the SDK's errors do.
type API string

// The APIs that an Account serves.
const (
	EC2   API = ec2.ServiceID
	ELB   API = elb.ServiceID
	ELBV2 API = elbv2.ServiceID
)

var apiByPackage = map[string]API{"ec2": EC2, "elasticloadbalancing": ELB, "elasticloadbalancingv2": ELBV2}

// Call is one request.
type Call struct {
	API       API
	Operation string // such as "CreateTags"
	Action    string // such as "ec2:CreateTags"
	Input     any    // the caller's own input, such as *ec2.CreateTagsInput
	Write     bool
	Applied   bool  // the account carried it out, even if the answer was lost
	Err       error // what the caller got
}

// Calls returns the finished calls, failed ones too, oldest first.
func (a *Account) Calls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

// Writes returns the Calls that tried to change something.
func (a *Account) Writes() []Call { return where(a.Calls(), func(c Call) bool { return c.Write }) }

// ResetCalls empties the log.
func (a *Account) ResetCalls() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = nil
}

// Operations returns the operation of each call.
func Operations(calls []Call) []string {
	return mapped(calls, func(c Call) string { return c.Operation })
}

// Inputs returns the inputs of one type, such as *ec2.CreateTagsInput.
func Inputs[T any](calls []Call) []T {
	var inputs []T
	for _, call := range calls {
		if input, ok := call.Input.(T); ok {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

func newCall[In any](in *In) Call {
	input := reflect.TypeFor[In]()
	service, operation := path.Base(input.PkgPath()), strings.TrimSuffix(input.Name(), "Input")
	return Call{
		API: apiByPackage[service], Operation: operation, Input: in,
		Action: strings.TrimSuffix(service, "v2") + ":" + operation,
		Write:  !strings.HasPrefix(operation, "Describe") && !strings.HasPrefix(operation, "Get"),
	}
}

func isDryRun(call Call) bool {
	flag := reflect.ValueOf(call.Input).Elem().FieldByName("DryRun")
	return flag.IsValid() && !flag.IsNil() && flag.Elem().Bool()
}

// serve is the way of every call: interceptor, IAM, handler, log.
func serve[In, Out any](ctx context.Context, a *Account, in *In, handle func(*state) (*Out, error)) (*Out, error) {
	call, out := newCall(in), new(Out)
	logRequest(call)
	proceed := func() error {
		return a.execute(call, func(s *state) error {
			answer, err := handle(s)
			if err == nil {
				out, call.Applied = withEveryList(answer), true
			}
			return err
		})
	}
	err := ctx.Err()
	if err == nil {
		err = a.interceptor()(ctx, call, proceed)
	}
	if err != nil {
		out = nil
		call.Err = &smithy.OperationError{ServiceID: string(call.API), OperationName: call.Operation, Err: err}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, call)
	return out, call.Err
}

// withEveryList answers as AWS does: a list with nothing in it is still there.
func withEveryList[Out any](answer *Out) *Out {
	for _, field := range reflect.ValueOf(answer).Elem().Fields() {
		if field.Kind() == reflect.Slice && field.IsNil() {
			field.Set(reflect.MakeSlice(field.Type(), 0, 0))
		}
	}
	return answer
}

func (a *Account) execute(call Call, handle func(*state) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.authorize(call); err != nil {
		return err
	}
	if isDryRun(call) {
		return APIError("DryRunOperation")
	}
	s := a.current()
	if call.Write {
		a.lag.remember(s)
	} else {
		a.lag.rewind(s, call)
	}
	return handle(s)
}
