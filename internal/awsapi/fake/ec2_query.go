package fake

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

type ec2API struct{ account *Account }

const (
	invalidValue       = "InvalidParameterValue"
	invalidCombination = "InvalidParameterCombination"
	missingParameter   = "MissingParameter"

	maxFilterValues = 200
)

// fields gives, by filter name, the values that a resource has.
type fields[T any] map[string]func(T) []string

func one[T any](value func(T) string) func(T) []string {
	return func(resource T) []string { return nonEmpty(value(resource)) }
}

// kind says how EC2 lists one type of resource.
type kind[T any] struct {
	tags             func(T) awsapi.Tags // nil if tags cannot be filtered on
	fields           fields[T]
	notFound         string
	minPage, maxPage int32
	defaultPage      int32
}

// query is what Describe calls have in common.
type query struct {
	ids        []string
	filters    []ec2types.Filter
	maxResults *int32
	token      *string
}

func (k kind[T]) list(s *state, table map[string]T, q query) ([]T, *string, error) {
	size := aws.ToInt32(q.maxResults)
	matches, err := k.matcher(q.filters)
	err = cmp.Or(err,
		refuseIf(q.maxResults != nil && len(q.ids) > 0, invalidCombination, "ids cannot be used with MaxResults"),
		refuseIf(q.maxResults != nil && (size < k.minPage || size > k.maxPage), invalidValue,
			"MaxResults must be %d to %d", k.minPage, k.maxPage))
	if err != nil {
		return nil, nil, err
	}
	if missing := where(q.ids, func(id string) bool { return !has(table, id) }); len(missing) > 0 && k.notFound != "" {
		return nil, nil, refuse(k.notFound, "The ID '%s' does not exist", strings.Join(missing, ", "))
	}
	var ids []string
	for id, resource := range table {
		if (len(q.ids) == 0 || slices.Contains(q.ids, id)) && matches(resource) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	ids, next := page(s, ids, func(id string) string { return id }, q.token, int(cmp.Or(size, k.defaultPage)))
	return mapped(ids, func(id string) T { return table[id] }), next, nil
}

func (k kind[T]) matcher(filters []ec2types.Filter) (func(T) bool, error) {
	var tests []func(T) bool
	count := 0
	for _, filter := range filters {
		name := aws.ToString(filter.Name)
		values := k.field(name)
		count += len(filter.Values)
		if err := cmp.Or(
			refuseIf(values == nil, invalidValue, "The filter '%s' is invalid", name),
			refuseIf(len(filter.Values) == 0, invalidValue, "The filter '%s' has no values", name),
			refuseIf(count > maxFilterValues, "FilterLimitExceeded",
				"A call takes at most %d filter values", maxFilterValues),
		); err != nil {
			return nil, err
		}
		matches := anyPattern(filter.Values)
		tests = append(tests, func(resource T) bool { return slices.ContainsFunc(values(resource), matches) })
	}
	return func(resource T) bool {
		return !slices.ContainsFunc(tests, func(test func(T) bool) bool { return !test(resource) })
	}, nil
}

func (k kind[T]) field(name string) func(T) []string {
	key, isTag := strings.CutPrefix(name, "tag:")
	switch {
	case k.tags != nil && name == "tag-key":
		return func(resource T) []string { return k.tags(resource).Keys() }
	case k.tags != nil && isTag:
		return func(resource T) []string {
			if value, ok := k.tags(resource)[key]; ok {
				return []string{value}
			}
			return nil
		}
	}
	return k.fields[name]
}

var patternToken = regexp.MustCompile(`(?s)\\?.`)

// anyPattern matches filter values, in which * and ? are wildcards unless a backslash precedes them.
func anyPattern(patterns []string) func(string) bool {
	literals := make(map[string]bool, len(patterns))
	var expressions []*regexp.Regexp
	for _, pattern := range patterns {
		if !strings.ContainsAny(pattern, `*?\`) {
			literals[pattern] = true
			continue
		}
		expressions = append(expressions,
			regexp.MustCompile("(?s)^"+patternToken.ReplaceAllStringFunc(pattern, tokenExpression)+"$"))
	}
	return func(value string) bool {
		return literals[value] || slices.ContainsFunc(expressions, func(e *regexp.Regexp) bool {
			return e.MatchString(value)
		})
	}
}

func tokenExpression(token string) string {
	switch token {
	case "*":
		return ".*"
	case "?":
		return ".?" // zero or one character
	}
	return regexp.QuoteMeta(cmp.Or(strings.TrimPrefix(token, `\`), token))
}
