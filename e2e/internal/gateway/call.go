package gateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// API names one AWS API.
type API string

// The APIs that the gateway tells apart. All use AWS's query protocol.
const (
	EC2   API = "ec2"
	ELB   API = "elb"
	ELBv2 API = "elbv2"
	STS   API = "sts"
)

// apis gives the Version parameter that identifies each API, and the name its requests are signed for.
var apis = map[API]struct{ version, signingName string }{
	EC2:   {"2016-11-15", "ec2"},
	ELB:   {"2012-06-01", "elasticloadbalancing"},
	ELBv2: {"2015-12-01", "elasticloadbalancing"},
	STS:   {"2011-06-15", "sts"},
}

// Call is one request to AWS.
type Call struct {
	API    API
	Action string
	// Params holds the query parameters other than Action and Version.
	Params url.Values
}

// Handler answers a call.
type Handler func(ctx context.Context, call Call) Response

// Interceptor stands between a caller and next. It may answer in next's place, wait, change the call or
// the response, or act once next returns. ctx ends when the caller hangs up or the gateway closes.
type Interceptor func(ctx context.Context, call Call, next Handler) Response

// chain puts interceptors before last, the first one outermost.
func chain(interceptors []Interceptor, last Handler) Handler {
	for _, interceptor := range slices.Backward(interceptors) {
		next := last
		last = func(ctx context.Context, call Call) Response { return interceptor(ctx, call, next) }
	}
	return last
}

func parseCall(form url.Values) (Call, error) {
	for api, known := range apis {
		if known.version == form.Get("Version") {
			return Call{API: api, Action: form.Get("Action"), Params: form}.without("Action", "Version"), nil
		}
	}
	return Call{}, fmt.Errorf("the gateway knows no API of version %q", form.Get("Version"))
}

// newCall builds a call from alternating parameter names and values.
func newCall(api API, action string, params ...string) Call {
	return Call{API: api, Action: action, Params: url.Values{}}.with(params...)
}

// Is reports whether the call is one of the API's given actions.
func (c Call) Is(api API, actions ...string) bool {
	return c.API == api && slices.Contains(actions, c.Action)
}

// IsWrite reports whether the call asks to change a resource.
func (c Call) IsWrite() bool {
	return c.API != STS && !strings.HasPrefix(c.Action, "Describe") && !strings.HasPrefix(c.Action, "Get")
}

// Mentions reports whether any parameter contains text.
func (c Call) Mentions(text string) bool {
	for name := range c.Params {
		if strings.Contains(c.Params.Get(name), text) {
			return true
		}
	}
	return false
}

// Members returns the structures of a list parameter, such as "Targets.member", in order.
func (c Call) Members(list string) []url.Values {
	return members(c.Params, list)
}

// Strings returns the items of a list of scalars, such as "Subnets.member".
func (c Call) Strings(list string) []string {
	var items []string
	for i := 1; c.Params.Has(fmt.Sprintf("%s.%d", list, i)); i++ {
		items = append(items, c.Params.Get(fmt.Sprintf("%s.%d", list, i)))
	}
	return items
}

func (c Call) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s:%s", c.API, c.Action)
	for _, name := range slices.Sorted(maps.Keys(c.Params)) {
		fmt.Fprintf(&text, " %s=%s", name, cmp.Or(c.Params.Get(name), `""`))
	}
	return text.String()
}

func members(params url.Values, list string) []url.Values {
	var all []url.Values
	for i := 1; ; i++ {
		member, prefix := url.Values{}, fmt.Sprintf("%s.%d.", list, i)
		for name, value := range params {
			if field, ok := strings.CutPrefix(name, prefix); ok {
				member[field] = value
			}
		}
		if len(member) == 0 {
			return all
		}
		all = append(all, member)
	}
}

// with returns a copy of the call with alternating parameter names and values set.
func (c Call) with(params ...string) Call {
	c.Params = maps.Clone(c.Params)
	for pair := range slices.Chunk(params, 2) {
		c.Params.Set(pair[0], pair[1])
	}
	return c
}

// without returns a copy of the call that lacks the named parameters and everything under them.
func (c Call) without(names ...string) Call {
	c.Params = maps.Clone(c.Params)
	maps.DeleteFunc(c.Params, func(name string, _ []string) bool {
		top, _, _ := strings.Cut(name, ".")
		return slices.Contains(names, top)
	})
	return c
}
