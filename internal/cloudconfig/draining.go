package cloudconfig

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

func (d drainingSection) applyTo(draining *Draining, in section) {
	setToggle(in, "HoldNodes", d.HoldNodes, &draining.HoldNodes)
	set(in, "MaxHold", d.MaxHold, holdTime, &draining.MaxHold)
	set(in, "Namespace", d.Namespace, namespaceName, &draining.Namespace)
	draining.Image = strings.TrimSpace(d.Image)
	if draining.HoldNodes && draining.Image == "" {
		in.reject("Image", "",
			errors.New("must be set with HoldNodes; use the controller's own image, or a pause image"))
	}
}

func holdTime(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < time.Second {
		return 0, errors.New("must be 1s or more, with a unit as in 90s or 10m")
	}
	return duration, nil
}

func namespaceName(text string) (string, error) {
	if faults := validation.IsDNS1123Label(text); len(faults) > 0 {
		return "", fmt.Errorf("must be a namespace's name: %s", faults[0])
	}
	return text, nil
}
