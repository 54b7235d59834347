package cloudconfig

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

func (n nodeFilterSection) applyTo(filter *NodeFilter, in section) {
	set(in, "ControlPlaneNodes", n.ControlPlaneNodes, oneOf(ControlPlaneAuto, ControlPlaneNever, ControlPlaneAlways),
		&filter.ControlPlaneNodes)
	filter.ControlPlaneLabels = list(in, "ControlPlaneLabel", commaSeparated(n.ControlPlaneLabel), nodeMark)
	filter.ControlPlaneTaints = list(in, "ControlPlaneTaint", commaSeparated(n.ControlPlaneTaint), nodeMark)
	// An EC2 tag may hold a comma.
	filter.ControlPlaneInstanceTags = list(in, "ControlPlaneInstanceTag", n.ControlPlaneInstanceTag, mark)
	filter.DepartingTaints = list(in, "DepartingTaint", commaSeparated(n.DepartingTaint), taintKey)
	setToggle(in, "ExcludeCordoned", n.ExcludeCordoned, &filter.ExcludeCordoned)
	set(in, "MaxTargets", n.MaxTargets, between(0, math.MaxInt32), &filter.MaxTargets)
	for _, requirements := range list(in, "Selector", n.Selector, selector) {
		filter.Selector = filter.Selector.Add(requirements...)
	}
}

func (l loadBalancerSection) applyTo(lb *LoadBalancer, in section) {
	lb.Classes = list(in, "Classes", commaSeparated(l.Classes), className)
	setToggle(in, "OnlyClasses", l.OnlyClasses, &lb.OnlyClasses)
	kind, scheme := "classic", "internet-facing"
	if slices.Contains(lb.Classes, LBCClass) {
		// That controller's webhook has given its class to every new Service.
		kind, scheme = "nlb", "internal"
	}
	set(in, "DefaultType", l.DefaultType, oneOf("classic", "nlb"), &kind)
	set(in, "DefaultScheme", l.DefaultScheme, oneOf("internet-facing", "internal"), &scheme)
	lb.DefaultsToNLB, lb.DefaultsToInternal = kind == "nlb", scheme == "internal"
	set(in, "Profile", l.Profile, oneOf(ProfileCompatible, ProfileFull), &lb.Profile)
	set(in, "DriftPolicy", l.DriftPolicy, oneOf(DriftRepair, DriftReport, DriftOff), &lb.DriftPolicy)
	set(in, "DriftInterval", l.DriftInterval, interval, &lb.DriftInterval)
	if l.DriftInterval != "" {
		lb.DriftIntervalPerPort = 0
	}
	set(in, "HealthInterval", l.HealthInterval, intervalOrOff, &lb.HealthInterval)
	set(in, "RulesPerSecurityGroup", l.RulesPerSecurityGroup, between(1, math.MaxInt32), &lb.RulesPerSecurityGroup)
}

func selector(text string) ([]labels.Requirement, error) { return labels.ParseToRequirements(text) }

func mark(text string) (Mark, error) {
	key, value, _ := strings.Cut(text, "=")
	if key == "" {
		return Mark{}, errors.New("must be key or key=value")
	}
	return Mark{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)}, nil
}

// nodeMark refuses what no label or taint could match, such as a taint with its effect.
func nodeMark(text string) (Mark, error) {
	parsed, err := mark(text)
	if err != nil {
		return Mark{}, err
	}
	faults := append(validation.IsQualifiedName(parsed.Key), validation.IsValidLabelValue(parsed.Value)...)
	if len(faults) > 0 {
		return Mark{}, fmt.Errorf("must be key or key=value, with no :effect: %s", faults[0])
	}
	return parsed, nil
}

func taintKey(text string) (string, error) {
	if faults := validation.IsQualifiedName(text); len(faults) > 0 {
		return "", fmt.Errorf("must be a taint's key alone, with no =value or :effect: %s", faults[0])
	}
	return text, nil
}

func className(text string) (string, error) {
	if faults := validation.IsQualifiedName(text); len(faults) > 0 {
		return "", fmt.Errorf("must be a loadBalancerClass, such as service.k8s.aws/nlb: %s", faults[0])
	}
	return text, nil
}

func intervalOrOff(text string) (time.Duration, error) {
	duration, err := interval(text)
	if err != nil && !strings.EqualFold(text, "off") {
		return 0, errors.New("must be off, or 1s or more with a unit as in 90s or 10m")
	}
	return duration, nil
}

func interval(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < time.Second {
		return 0, errors.New("must be 1s or more, with a unit as in 90s, 10m or 1h; DriftPolicy = off stops the checks")
	}
	return duration, nil
}
