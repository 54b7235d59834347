package cloudconfig

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	gcfg "gopkg.in/gcfg.v1"
	warnings "gopkg.in/warnings.v0"
)

const (
	// maxFileBytes is also the most that a ConfigMap holds.
	maxFileBytes = 1 << 20
	maxLines     = 2000
)

// gcfg ends lines at LF only, so a comment before a bare CR would swallow the rest of the file.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read parses and checks a cloud config; nil stands for an empty one. The notes
// name what has no effect. The error lists every bad value with its key.
func Read(source io.Reader) (config Config, notes []string, err error) {
	if source == nil {
		return Default(), nil, nil
	}
	text, err := io.ReadAll(io.LimitReader(unicode.UTF8BOM.NewDecoder().Reader(source), maxFileBytes+1))
	if err != nil {
		return Config{}, nil, err
	}
	if len(text) > maxFileBytes {
		return Config{}, nil, errors.New("the file is larger than 1 MiB")
	}
	lines := lineEnds.Replace(string(text))
	if strings.Count(lines, "\n") > maxLines {
		return Config{}, nil, fmt.Errorf("the file is longer than the limit of %d lines", maxLines)
	}
	var parsed file
	err = gcfg.ReadStringInto(&parsed, lines)
	if fatal := gcfg.FatalOnly(err); fatal != nil {
		return Config{}, nil, fmt.Errorf("not a valid INI file in UTF-8: %w", fatal)
	}

	found := &findings{notes: describeUnknown(warnings.WarningsOnly(err))}
	config = Default()
	parsed.Global.applyTo(&config, found.in("Global"))
	parsed.NodeFilter.applyTo(&config.NodeFilter, found.in("NodeFilter"))
	parsed.LoadBalancer.applyTo(&config.LoadBalancer, found.in("LoadBalancer"))
	setToggle(found.in("NodeRole"), "MasterLabel", parsed.NodeRole.MasterLabel, &config.NodeRole.MasterLabel)
	parsed.Draining.applyTo(&config.Draining, found.in("Draining"))
	parsed.TargetGroupBindings.applyTo(&config.LoadBalancer.Bindings, found.in("TargetGroupBindings"))
	parsed.RateLimits.applyTo(&config.Access.Rates, found.in("RateLimits"))
	config.Access.Overrides = overrides(parsed.ServiceOverride, found)
	if len(found.problems) > 0 {
		return Config{}, found.notes, errors.Join(found.problems...)
	}
	return config, found.notes, nil
}
