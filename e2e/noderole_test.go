package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestNodeRolesComeFromTags(t *testing.T) {
	const prefix = "node-role.kubernetes.io/"
	l := newLab(t)
	waitForRoles := func(name string, want ...string) {
		t.Helper()
		l.WaitUntil("the roles of "+name, func() error {
			var roles []string
			for _, key := range slices.Sorted(maps.Keys(l.Node(name).Labels)) {
				if role, isRole := strings.CutPrefix(key, prefix); isRole {
					roles = append(roles, role)
				}
			}
			if !slices.Equal(roles, want) {
				return fmt.Errorf("they are %q, want %q", roles, want)
			}
			return nil
		})
	}
	brain := l.Launch(1, lab.Machine{Tags: map[string]string{"k8s.io/role/control-plane": "1"}})[0]
	l.Join("impostor", brain)
	l.Join(brain.PrivateDNSName, brain, lab.Label(prefix+"etcd", ""))
	args := []string{"--controllers=*,node-role"}
	first := l.StartController(lab.Controller{Args: args, Config: "[NodeRole]\nMasterLabel = true\n"})
	waitForRoles(brain.PrivateDNSName, "control-plane", "etcd", "master")

	edge := l.Launch(1, lab.Machine{Tags: map[string]string{"k8s.io/role/ingress": "", "k8s.io/role/not valid": ""}})[0]
	l.Join(edge.ID, edge)
	waitForRoles(edge.ID, "ingress")
	waitForRoles("impostor")

	first.Stop()
	l.StartController(lab.Controller{Args: args})
	waitForRoles(brain.PrivateDNSName, "control-plane", "etcd")
}
