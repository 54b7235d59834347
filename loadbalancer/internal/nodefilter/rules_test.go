package nodefilter

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
)

func selector(t *testing.T, text string) labels.Selector {
	t.Helper()
	parsed, err := labels.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// checkVerdict judges one node beside a worker, so that no safety rule applies.
func checkVerdict(t *testing.T, config cloudconfig.NodeFilter, is trait, reason Reason, detail string) {
	t.Helper()
	v := decide(config, Input{}, node("n", is), node("w", serving)).Verdicts[0]
	if v.Reason != reason || v.Target != (reason == "") || !strings.Contains(v.Detail(), detail) {
		t.Errorf("got target=%t, %q, %q; want %q, naming %q", v.Target, v.Reason, v.Detail(), reason, detail)
	}
}

func TestRules(t *testing.T) {
	config := cloudconfig.NodeFilter{
		ControlPlaneLabels:       []cloudconfig.Mark{{Key: "tier", Value: "brain"}},
		ControlPlaneTaints:       []cloudconfig.Mark{{Key: "brain"}},
		ControlPlaneInstanceTags: []cloudconfig.Mark{{Key: "Role", Value: "brain"}},
		DepartingTaints:          []string{"retiring"},
		Selector:                 selector(t, "pool notin (gpu)"),
	}
	worker := label("node-role.kubernetes.io/worker", "")
	for name, c := range map[string]struct {
		is     trait
		reason Reason
		detail string
	}{
		"deleting":       {all(serving, deleting), NodeDeleting, "deletion"},
		"exclude empty":  {excluded, ExcludeLabel, v1.LabelNodeExcludeBalancers},
		"exclude true":   {all(serving, label(v1.LabelNodeExcludeBalancers, "true")), ExcludeLabel, "=true"},
		"exclude no":     {label(v1.LabelNodeExcludeBalancers, "no"), ExcludeLabel, "=no"},
		"exclude false":  {is: label(v1.LabelNodeExcludeBalancers, "false")},
		"Selector":       {label("pool", "gpu"), SelectorMismatch, "pool notin (gpu)"},
		"no provider ID": {providerID(""), NoProviderID, "providerID"},
		"Fargate":        {fargate, NotEC2, "fargate-"},
		"foreign":        {providerID("gce://p/z/n"), NotEC2, "gce://"},
		"untagged":       {all(serving, untagged), NotInCluster, "kubernetes.io/cluster/prod"},
		"other VPC":      {otherVPC, NotInCluster, "vpc-2"},
		"stopping":       {all(serving, state("stopping")), InstanceNotRunning, "stopping"},
		"stopped":        {state("stopped"), InstanceNotRunning, "stopped"},
		"terminated": {all(state("terminated"),
			func(m *machine) { m.instance.VPCID, m.instance.Tags = "", nil }), InstanceNotRunning, "terminated"},
		"unseen":               {unseen, InstanceUnknown, "EC2"},
		"pending, tags lag":    {all(state("pending"), untagged), InstanceUnknown, "running"},
		"unseen, registered":   {is: all(unseen, serving)},
		"rejected":             {rejected, RejectedByELB, "unsupported instance type"},
		"rejected, registered": {is: all(rejected, serving)},
		"role label false":     {is: label("node-role.kubernetes.io/master", "false")},
		"role node":            {is: label("kubernetes.io/role", "node")},
		"also a worker":        {is: all(master, worker)},
		"dedicated worker":     {all(dedicated, worker), ControlPlane, "taint"},
		"worker, weak taint": {
			is: all(taintWith("node-role.kubernetes.io/master", "", v1.TaintEffectPreferNoSchedule), worker),
		},
		"kOps tag": {tag("k8s.io/role/control-plane", "1"), ControlPlane,
			"EC2 tag k8s.io/role/control-plane"},
		"old kOps tag": {tag("k8s.io/role/master", "1"), ControlPlane, "k8s.io/role/master"},
		"Cluster API tag": {tag("sigs.k8s.io/cluster-api-provider-aws/role", "control-plane"), ControlPlane,
			"role=control-plane"},
		"Cluster API worker":      {is: tag("sigs.k8s.io/cluster-api-provider-aws/role", "node")},
		"ControlPlaneLabel":       {label("tier", "brain"), ControlPlane, "label tier=brain"},
		"another value":           {is: label("tier", "web")},
		"ControlPlaneTaint":       {taint("brain"), ControlPlane, "taint brain"},
		"ControlPlaneInstanceTag": {tag("Role", "brain"), ControlPlane, "Role=brain"},
		"another taint":           {is: taint("gpu")},
		"cordoned":                {is: all(serving, cordoned)},
		"not Ready":               {notReady, NotReady, "Ready=False"},
		"never reported":          {func(m *machine) { m.node.Status.Conditions = nil }, NotReady, "Ready=Unknown"},
		"not Ready, registered":   {is: all(notReady, serving)},
	} {
		t.Run(name, func(t *testing.T) { checkVerdict(t, config, c.is, c.reason, c.detail) })
	}
	for _, key := range []string{
		"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption",
		"node.kubernetes.io/out-of-service", "aws-node-termination-handler/spot-itn", "retiring",
	} {
		t.Run(key, func(t *testing.T) { checkVerdict(t, config, all(serving, taint(key)), Departing, key) })
	}
}

func TestEveryRoleMarkCountsAsLabelAndAsTaint(t *testing.T) {
	check := func(key, value string) {
		t.Run(key+"="+value, func(t *testing.T) {
			checkVerdict(t, cloudconfig.NodeFilter{}, label(key, value), ControlPlane, "label "+key)
			checkVerdict(t, cloudconfig.NodeFilter{}, taintWith(key, value, v1.TaintEffectNoExecute),
				ControlPlane, "taint "+key)
		})
	}
	for role := range strings.FieldsSeq("master control-plane controlplane etcd api-server") {
		check("node-role.kubernetes.io/"+role, "")
		check("node-role.kubernetes.io/"+role, "true")
	}
	for _, prefix := range []string{"node.", "node.alpha.", "", "kubeadm.alpha."} {
		check(prefix+"kubernetes.io/role", "master")
		check(prefix+"kubernetes.io/role", "control-plane")
	}
}

func TestTheFirstRuleGivesTheReason(t *testing.T) {
	config := cloudconfig.NodeFilter{ExcludeCordoned: true, Selector: selector(t, "!gpu")}
	fails := map[Reason]trait{
		NodeDeleting:       deleting,
		ExcludeLabel:       excluded,
		SelectorMismatch:   label("gpu", ""),
		NoProviderID:       providerID(""),
		NotEC2:             fargate,
		NotInCluster:       otherVPC,
		InstanceNotRunning: state("stopped"),
		InstanceUnknown:    state("pending"),
		RejectedByELB:      rejected,
		ControlPlane:       master,
		Departing:          departing,
		Cordoned:           cordoned,
		NotReady:           notReady,
	}
	later := all()
	for i := len(Reasons()) - 1; i >= 0; i-- {
		if is, ofTheNodeAlone := fails[Reasons()[i]]; ofTheNodeAlone {
			later = all(later, is)
			checkVerdict(t, config, later, Reasons()[i], "")
		}
	}
}

func TestReadsDiffer(t *testing.T) {
	for name, c := range map[string]struct {
		change trait
		want   bool
	}{
		"label": {master, true}, "taint": {departing, true}, "readiness": {notReady, true},
		"cordon": {cordoned, true}, "deletion": {deleting, true}, "provider ID": {providerID(""), true},
		"taint effect": {func(m *machine) { m.node.Spec.Taints[0].Effect = v1.TaintEffectPreferNoSchedule }, true},
		"taint value":  {func(m *machine) { m.node.Spec.Taints[0].Value = "master" }, true},
		"heartbeat": {func(m *machine) {
			m.node.ResourceVersion, m.node.Status.Conditions[0].LastHeartbeatTime = "2", metav1.Now()
		}, false},
		"annotation": {func(m *machine) { m.node.Annotations = map[string]string{"a": "b"} }, false},
	} {
		if got := ReadsDiffer(&node("w", taint("t")).node, &node("w", taint("t"), c.change).node); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyEC2NodesAreLookedUp(t *testing.T) {
	w := node("w")
	ids := InstanceIDs([]*v1.Node{&node("f", fargate).node, &node("n", providerID("")).node, &w.node})
	if len(ids) != 1 || ids[0] != w.instance.ID {
		t.Errorf("got %q", ids)
	}
}

func TestUndecidedTargetsRemoveNobody(t *testing.T) {
	if (Targets{}).Excludes("i-1") {
		t.Error("an instance is excluded")
	}
}
