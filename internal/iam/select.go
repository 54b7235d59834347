package iam

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/suggest"
)

// Setup says which controllers run, and which features an operator adds or leaves out by name.
type Setup struct {
	Services, Classes, Bindings, Routes, Tagging bool
	With, Without                                []string
}

// Features returns those that the setup uses, strongest need first.
func (s Setup) Features() ([]Feature, error) {
	for _, name := range slices.Concat(s.With, s.Without) {
		if err := s.check(name); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(Features(), func(f Feature) bool {
		return slices.Contains(s.Without, f.Name) || !s.implies(f) && !slices.Contains(s.With, f.Name)
	}), nil
}

func (s Setup) implies(f Feature) bool {
	switch f.Name {
	case nodes, topology:
		return true
	case fargate, interfaceRoutes:
		return false
	case classes:
		return s.Classes
	case bindings:
		return s.Bindings
	case routes:
		return s.Routes
	case tagging:
		return s.Tagging
	}
	return s.Services
}

func (s Setup) check(name string) error {
	var known []string
	for _, f := range Features() {
		switch known = append(known, f.Name); {
		case f.Name != name:
		case !slices.Contains(s.Without, name):
			return nil
		case slices.Contains(s.With, name):
			return fmt.Errorf("%s is both added and left out", name)
		case f.Need == Always && s.implies(f):
			return fmt.Errorf("%s cannot be left out: the enabled controllers need it", name)
		default:
			return nil
		}
	}
	nearest, _ := suggest.Nearest(name, known)
	return fmt.Errorf("no feature is named %q; the nearest is %s, of: %s", name, nearest, strings.Join(known, ", "))
}
