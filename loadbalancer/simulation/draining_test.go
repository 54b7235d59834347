package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi/fake"
)

func TestRulesOutlastDrainingAcrossARestart(t *testing.T) {
	drainingClassic := together(asClassic, annotate("connection-draining-enabled", "true"))
	for _, c := range []struct {
		name   string
		kind   serviceEdit
		policy []string
		// limit is how long the rules may outlast the draining.
		limit time.Duration
	}{
		{"Classic", drainingClassic, nil, 2 * time.Minute},
		{"NLB", asNLB, nil, 2 * time.Minute},
		{"NLB with groups", together(asNLB, fullProfile), nil, 2 * time.Minute},
		{"Classic under the incumbent's policy", drainingClassic, fake.IncumbentPolicy(), 65 * time.Minute},
	} {
		for name, leave := range map[string]func(*rig){
			"tainted": func(r *rig) { r.depart("w3", disrupted) },
			"deleted": func(r *rig) { r.deleteNode("w3") },
		} {
			simulate(t, c.name+"/"+name, func(r *rig) {
				r.aws.AllowOnly(c.policy...)
				group := r.addNodeInNewGroup("w3")
				r.provide("web", c.kind)
				r.quiet()
				rules, id := r.aws.Rules(group), r.instances["w3"].ID
				r.must(errorIf(len(rules) == 0, "%s got no rules", group))
				listed := func() bool {
					targets := r.balancer("web").listeners[0].targets
					return slices.ContainsFunc(targets, func(target fake.Target) bool { return target.ID == id })
				}
				r.always(func() error {
					return errorIf(listed() && !slices.Equal(r.aws.Rules(group), rules), "w3 drains without its rules")
				})

				leave(r)
				r.within(departureLimit, r.isOut("web", "w3"))
				r.sleep(20 * time.Second)
				r.must(errorIf(!listed(), "w3 is not draining"))
				r.restart()
				r.within(5*time.Minute, func() error { return errorIf(listed(), "w3 is still draining") })
				r.within(c.limit, func() error { return errorIf(len(r.aws.Rules(group)) > 0, "%s keeps rules", group) })
			})
		}
	}
}
