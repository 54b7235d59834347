package replacement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/record"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

func TestTheNextMove(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	var (
		active    = record.Role{Stage: record.Active}
		successor = record.Role{Stage: record.Successor}
		returning = record.Role{Stage: record.Successor, Since: now}
		retiring  = record.Role{Stage: record.Retiring}
		young     = record.Role{Stage: record.Retiring, Since: now.Add(-time.Minute)}
		old       = record.Role{Stage: record.Retiring, Since: now.Add(-time.Hour)}
		unwanted  = record.Role{Stage: record.Unwanted}

		fits     = LoadBalancer{Exists: true, Fits: true, Hostname: "published"}
		misfit   = LoadBalancer{Exists: true, Mismatches: []string{"kind NLB"}, Hostname: "published"}
		stuck    = LoadBalancer{Exists: true, Mismatches: []string{"kind NLB"}, IsIrreplaceable: true}
		healthy  = LoadBalancer{Exists: true, Fits: true, IsChecked: true}
		starting = LoadBalancer{Exists: true, Fits: true, IsChecked: true, UnhealthyPorts: []int32{80}}

		refuse  = spec.Lifecycle{Overlap: time.Hour}
		replace = spec.Lifecycle{Overlap: time.Hour, Replace: true}
		keep    = spec.Lifecycle{KeepReplaced: true}
	)
	type roles = []record.Role
	type known = []LoadBalancer
	for name, c := range map[string]struct {
		lifecycle spec.Lifecycle
		roles     roles
		known     known
		want      roles
		wait      time.Duration
	}{
		"it fits":      {replace, roles{active}, known{fits}, roles{active}, 0},
		"no policy":    {refuse, roles{active}, known{misfit}, roles{active}, 0},
		"not read yet": {replace, roles{active, successor}, nil, roles{active, successor}, 0},
		"an obstacle":  {replace, roles{active}, known{stuck}, roles{active}, 0},
		"it begins":    {replace, roles{active}, known{misfit}, roles{active, successor}, 0},
		"no healthy target": {
			replace, roles{active, successor}, known{misfit, starting}, roles{active, successor}, 10 * time.Second,
		},
		"it is published": {
			replace, roles{active, successor}, known{misfit, healthy}, roles{retiring, active}, 5 * time.Second,
		},
		"the edit is undone": {replace, roles{active, successor}, known{fits, misfit}, roles{active, unwanted},
			0},
		"another edit": {replace, roles{active, successor}, known{misfit, misfit},
			roles{active, unwanted, successor}, 0},
		"the policy is dropped": {refuse, roles{active, successor}, known{misfit, healthy}, roles{active, unwanted},
			0},
		"the overlap runs": {replace, roles{young, active}, known{misfit, fits}, roles{young, active},
			59 * time.Minute},
		"the overlap ends":          {replace, roles{old, active}, known{misfit, fits}, roles{unwanted, active}, 0},
		"the old one is kept":       {keep, roles{old, active}, known{misfit, fits}, roles{old, active}, 0},
		"a revert of everything":    {refuse, roles{old, active}, known{fits, misfit}, roles{returning, active}, 0},
		"a revert with an obstacle": {refuse, roles{old, active}, known{fits, stuck}, roles{old, active}, 0},
	} {
		in := Input{
			Roles: record.Roles{}, LoadBalancers: map[record.Ordinal]LoadBalancer{},
			NextOrdinal: record.Ordinal(len(c.roles)), Lifecycle: c.lifecycle, Hostname: "published", Now: now,
		}
		for i, role := range c.roles {
			in.Roles[record.Ordinal(i)] = role
		}
		for i, lb := range c.known {
			in.LoadBalancers[record.Ordinal(i)] = lb
		}
		move := Next(in)
		var got roles
		for _, ordinal := range move.Roles.All() {
			got = append(got, move.Roles[ordinal])
		}
		if !slices.Equal(got, c.want) || move.Wait != c.wait || move.Err != nil {
			t.Errorf("%s: got %v in %v with %v, want %v in %v", name, got, move.Wait, move.Err, c.want, c.wait)
		}
	}
}

func TestNoSuccessorIsBegunBlindlyOrPastTheLimit(t *testing.T) {
	misfit := LoadBalancer{Exists: true, Mismatches: []string{"kind NLB"}}
	for says, retiringAreKnown := range map[string]bool{"has not said yet": false, "the most that it may": true} {
		in := Input{
			Roles: record.Roles{0: {Stage: record.Active}}, LoadBalancers: map[record.Ordinal]LoadBalancer{0: misfit},
			Lifecycle: spec.Lifecycle{Replace: true, KeepReplaced: true}, NextOrdinal: record.MaxLoadBalancers,
		}
		for ordinal := record.Ordinal(1); ordinal < record.MaxLoadBalancers; ordinal++ {
			if in.Roles[ordinal] = (record.Role{Stage: record.Retiring}); retiringAreKnown {
				in.LoadBalancers[ordinal] = misfit
			}
		}
		if move := Next(in); move.Roles.Wanted() != 0 || !strings.Contains(fmt.Sprint(move.Err), says) {
			t.Errorf("got %v and %v, want an error with %q", move.Roles, move.Err, says)
		}
	}
}
