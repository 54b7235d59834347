package cloudconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"gopkg.in/gcfg.v1/types"
)

// findings collects what is wrong with a file, and what has no effect.
type findings struct {
	problems []error
	notes    []string
}

// section reports findings under one section's name.
type section struct {
	*findings
	name string
}

func (f *findings) in(name string) section { return section{findings: f, name: name} }

func (s section) reject(key, value string, cause error) {
	s.problems = append(s.problems, fmt.Errorf("[%s] %s = %q: %w", s.name, key, value, cause))
}

func (s section) note(key, remark string) {
	s.notes = append(s.notes, fmt.Sprintf("[%s] %s %s", s.name, key, remark))
}

type parser[T any] func(text string) (T, error)

// set stores a key's parsed value. An empty value leaves the default.
func set[T any](in section, key, text string, parse parser[T], into *T) {
	for _, value := range list(in, key, []string{text}, parse) {
		*into = value
	}
}

// list parses each value of a repeatable key, skipping empty ones.
func list[T any](in section, key string, texts []string, parse parser[T]) []T {
	var values []T
	for _, text := range texts {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		if value, err := parse(text); err != nil {
			in.reject(key, text, err)
		} else {
			values = append(values, value)
		}
	}
	return values
}

func setToggle(in section, key string, texts toggle, into *bool) {
	if texts == nil {
		return
	}
	*into = len(*texts) == 0
	for _, text := range *texts {
		set(in, key, text, boolean, into)
	}
}

func boolean(text string) (bool, error) {
	value, err := types.ParseBool(text)
	if err != nil {
		return false, errors.New("must be true or false")
	}
	return value, nil
}

func between[T int | int32](least, most T) parser[T] {
	return func(text string) (value T, err error) {
		if types.ParseInt(&value, text, types.Dec|types.Hex) != nil || value < least || value > most {
			return 0, fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return value, nil
	}
}

// oneOf accepts any of the choices, ignoring case.
func oneOf[T ~string](choices ...T) parser[T] {
	return func(text string) (T, error) {
		for _, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("must be one of %q", choices)
	}
}

// shaped accepts text that matches the pattern, which the description puts in words.
func shaped(pattern, description string) parser[string] {
	shape := regexp.MustCompile(pattern)
	return func(text string) (string, error) {
		if !shape.MatchString(text) {
			return "", errors.New("must be " + description)
		}
		return text, nil
	}
}

func resourceID(prefix string) parser[string] {
	return shaped(`^`+prefix+`-[0-9A-Za-z-]+$`, "one ID that starts with "+prefix+"-")
}

// commaSeparated lets a list be written on one line as well as by repeating its key.
func commaSeparated(texts []string) []string { return strings.Split(strings.Join(texts, ","), ",") }
