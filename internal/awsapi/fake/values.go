package fake

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/aws/smithy-go"
)

// clone returns a deep copy in one form, so that equal contents compare equal:
// no map is nil and every empty slice is.
func clone[T any](value T) T {
	detach(reflect.ValueOf(&value).Elem())
	return value
}

func detach(v reflect.Value) {
	if !v.CanSet() {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			detach(v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			detach(v.Index(i))
		}
	case reflect.Map:
		copied, item := reflect.MakeMapWithSize(v.Type(), v.Len()), reflect.New(v.Type().Elem()).Elem()
		for entries := v.MapRange(); entries.Next(); {
			item.SetIterValue(entries)
			detach(item)
			copied.SetMapIndex(entries.Key(), item)
		}
		v.Set(copied)
	default:
	}
}

// edit stores a changed copy of a resource, or nothing if the change fails.
func edit[T any](table map[string]T, key string, missing error, change func(*T) error) error {
	resource, ok := table[key]
	if !ok {
		return missing
	}
	resource = clone(resource)
	if err := change(&resource); err != nil {
		return err
	}
	table[key] = resource
	return nil
}

func has[K comparable, V any](table map[K]V, key K) bool {
	_, ok := table[key]
	return ok
}

func sortedValues[T any](table map[string]T) []T {
	return mapped(slices.Sorted(maps.Keys(table)), func(key string) T { return table[key] })
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := slices.Grow([]To(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func where[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func distinct(values ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(values...))))
}

func nonEmpty(values ...string) []string {
	return where(values, func(v string) bool { return v != "" })
}

func oneOf[T comparable](value T, choices ...T) bool { return slices.Contains(choices, value) }

// optional leaves a zero value out of an answer, as AWS does.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// assign applies a field of a request, unless it was omitted.
func assign[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

func refuseIf(refused bool, code, format string, args ...any) error {
	if !refused {
		return nil
	}
	return refuse(code, format, args...)
}

func refuse(code, format string, args ...any) error {
	return &smithy.GenericAPIError{Code: code, Message: fmt.Sprintf(format, args...), Fault: smithy.FaultClient}
}

func firstError[T any](items []T, check func(T) error) error {
	for _, item := range items {
		if err := check(item); err != nil {
			return err
		}
	}
	return nil
}

// page cuts one page from items that are ordered by key. A token is the key
// to resume at, so writes between pages do not shift the rest.
func page[T any](s *state, items []T, key func(T) string, token *string, size int) ([]T, *string) {
	if token != nil {
		start, _ := slices.BinarySearchFunc(items, *token, func(item T, at string) int {
			return cmp.Compare(key(item), at)
		})
		items = items[start:]
	}
	if s.PageSize > 0 && (size == 0 || s.PageSize < size) {
		size = s.PageSize
	}
	if size == 0 || len(items) <= size {
		return items, nil
	}
	return items[:size], new(key(items[size]))
}
