package spec

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A syntax reads an annotation's value, which is trimmed and not empty.
type syntax[T any] struct {
	describe string
	parse    func(string) (T, error)
}

var text = syntax[string]{"text", func(value string) (string, error) { return value, nil }}

var boolean = syntax[bool]{"`true` or `false`", func(value string) (bool, error) {
	parsed, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New(`want "true" or "false"`)
	}
	return parsed, nil
}}

func number(low, high int32) syntax[int32] {
	return syntax[int32]{fmt.Sprintf("%d to %d", low, high), func(value string) (int32, error) {
		parsed, err := strconv.ParseInt(value, 10, 32)
		if err != nil || int32(parsed) < low || int32(parsed) > high {
			return 0, fmt.Errorf("want a whole number from %d to %d", low, high)
		}
		return int32(parsed), nil
	}}
}

// oneOf takes the choices in any case, and returns them as they are spelt here.
func oneOf[T ~string](choices ...T) syntax[T] {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return syntax[T]{"`" + strings.Join(names, "`, `") + "`", func(value string) (T, error) {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, value) }); i >= 0 {
			return choices[i], nil
		}
		return "", fmt.Errorf("want one of %s", strings.Join(names, ", "))
	}}
}

// items splits at commas and at the line breaks of a YAML block.
func items(value string) []string {
	var list []string
	for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

// listOf drops repeats.
func listOf[T comparable](item syntax[T]) syntax[[]T] {
	return syntax[[]T]{"list of " + item.describe, func(value string) ([]T, error) {
		var list []T
		seen := map[T]bool{}
		for _, written := range items(value) {
			parsed, err := item.parse(written)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", quote(written), err)
			}
			if !seen[parsed] {
				list, seen[parsed] = append(list, parsed), true
			}
		}
		return list, nil
	}}
}

func named(describe string) syntax[string] { return syntax[string]{describe, text.parse} }

func prefixed(prefix string) syntax[string] {
	return syntax[string]{"`" + prefix + "…`", func(value string) (string, error) {
		if !strings.HasPrefix(value, prefix) || strings.ContainsAny(value, " \t") {
			return "", fmt.Errorf("want one value that starts with %q, and commas between values", prefix)
		}
		return value, nil
	}}
}

var cidr = syntax[netip.Prefix]{"CIDRs", func(value string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(value)
	if err != nil {
		return prefix, errors.New("want a CIDR such as 192.0.2.0/24, or 192.0.2.1/32 for one address")
	}
	return prefix.Masked(), nil
}}

var ipv4Address = syntax[string]{"IPv4 addresses", func(value string) (string, error) {
	if address, err := netip.ParseAddr(value); err != nil || !address.Is4() {
		return "", errors.New("want an IPv4 address")
	}
	return value, nil
}}

// pairs reads k=v, k= and k. The last of two equal keys wins.
func pairs[M ~map[string]string]() syntax[M] {
	return syntax[M]{"list of `key=value`", func(value string) (M, error) {
		parsed := M{}
		for _, item := range items(value) {
			key, value, _ := strings.Cut(item, "=")
			if key = strings.TrimSpace(key); key == "" {
				return nil, fmt.Errorf("%s has no key", quote(item))
			}
			parsed[key] = strings.TrimSpace(value)
		}
		return parsed, nil
	}}
}

// quote makes a user's text safe and short enough for an event or a terminal.
func quote(value string) string {
	const longest = 100
	if len(value) > longest {
		return strconv.Quote(value[:longest]) + "..."
	}
	return strconv.Quote(value)
}
