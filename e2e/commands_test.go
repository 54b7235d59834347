package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

// operator runs the binary's commands against a lab.
type operator struct {
	t                         *testing.T
	lab                       *lab.Lab
	kubeconfig, config, stdin string
}

func newOperator(t *testing.T, l *lab.Lab, config string) operator {
	return operator{
		t:          t,
		lab:        l,
		kubeconfig: l.Kubeconfig("admin", "system:masters"),
		config:     l.WriteFile([]byte(l.CloudConfig() + config)),
	}
}

func (o operator) typing(stdin string) operator {
	o.stdin = stdin
	return o
}

// run checks a command's exit code, and returns its standard output and error.
func (o operator) run(code int, args ...string) string {
	o.t.Helper()
	redirect := []string{"-c", `exec "$@" <"$0"`, o.lab.WriteFile([]byte(o.stdin)), o.lab.Binary()}
	process := o.lab.Start([]string{"KUBECONFIG=" + o.kubeconfig}, "/bin/sh",
		slices.Concat(redirect, args, []string{"--cloud-config", o.config})...)
	equal(o.t, fmt.Sprint("the exit code of ", args), process.Wait(), code)
	// A busy machine may be slow enough for progress to show.
	lines := slices.Collect(strings.Lines(process.Log()))
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "Reading AWS")
	}), "")
}

// look is run for a command that must write nothing to AWS.
func (o operator) look(code int, args ...string) string {
	o.t.Helper()
	before := len(o.lab.Gateway.Calls())
	output := o.run(code, args...)
	equal(o.t, fmt.Sprint("the writes of ", args), o.lab.Gateway.Calls()[before:].Writes().String(), "")
	return output
}

func nodePort(port int32) lab.ServiceEdit {
	return func(service *v1.Service) { service.Spec.Ports[0].NodePort = port }
}

func TestCommandHelp(t *testing.T) {
	t.Parallel()
	l := shared.NewAWS(t)
	for _, command := range []string{"explain", "plan", "orphans"} {
		process := l.Start(nil, l.Binary(), command, "--help")
		equal(t, "the exit code", process.Wait(), 0)
		golden(t, command+"-help", process.Log())
	}
}

func TestExplainAndPlanWithoutAController(t *testing.T) {
	l := newLab(t)
	const edge, spot = "ip-10-0-16-21.ec2.internal", "ip-10-0-32-22.ec2.internal"
	l.AddControlPlane("ip-10-0-16-10.ec2.internal")
	l.AddWorker(edge, lab.Label("pool", "edge"))
	l.AddWorker(spot)
	l.AddWorker("ip-10-0-32-23.ec2.internal", lab.Ready(false))
	l.AddWorker("ip-10-0-16-24.ec2.internal", lab.Label(v1.LabelNodeExcludeBalancers, "true"))
	services := []*v1.Service{
		l.CreateService("classic", nodePort(30080)), l.CreateService("nlb", lab.AsNLB, nodePort(30081)),
	}
	o := newOperator(t, l, "")
	golden(t, "explain-new", o.look(0, "explain", "nlb"))
	golden(t, "plan-new", o.look(1, "plan"))

	controller := l.StartController(lab.Controller{})
	waitForSyncs(t, l, services, 1)
	controller.Kill()
	golden(t, "plan-empty", o.look(0, "plan"))
	checkManifests(t, o)

	l.EditNode(spot, lab.Taint("karpenter.sh/disrupted"))
	golden(t, "explain", o.look(0, "explain"))
	golden(t, "explain-node", o.look(0, "explain", "--node", spot))
	golden(t, "explain-json", o.look(0, "explain", "default/nlb", "-o", "json"))
	golden(t, "plan-json", o.look(1, "plan", "default/classic", "-o", "json"))

	l.EditService(services[0], lab.Annotate("connection-idle-timeout", "soon"))
	golden(t, "plan-error", o.look(2, "plan"))
	golden(t, "command-errors", o.look(2, "explain", "shop/web")+
		o.look(2, "explain", "kubernetes")+
		o.look(2, "explain", "--node", "nobody")+
		o.look(2, "plan", "-o", "yaml")+
		o.look(2, "plan", "-f", "missing.yaml")+
		o.typing("kind: Service\nspce: {}").look(2, "plan", "-f", "-"))
}

func checkManifests(t *testing.T, o operator) {
	path := must(filepath.Abs("testdata/manifests/shop.yaml"))(t)
	fromFile := o.look(1, "plan", "-f", path)
	golden(t, "plan-file", fromFile)
	equal(t, "the plan from standard input",
		o.typing(string(must(os.ReadFile(path))(t))).look(1, "plan", "-f", "-"), fromFile)

	exported := must(o.lab.Kube.CoreV1().Services(lab.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items
	for i := range exported {
		exported[i].APIVersion, exported[i].Kind = "v1", "Service"
	}
	list := fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": %s}`, must(json.Marshal(exported))(t))
	golden(t, "plan-empty", o.typing(list).look(0, "plan", "-f", "-"))
}

// incumbentsSite is a cluster as the incumbent left it.
func incumbentsSite(t *testing.T) (*site, operator) {
	s := newSite(t, clusters[1])
	must(0, s.Gateway.Replay(t.Context(), must(os.ReadFile(s.cluster.tape()))(t), s.names))(t)
	for _, service := range s.services {
		s.markProvided(t, service)
	}
	return s, newOperator(t, s.Lab, s.cluster.config)
}

func TestPlanShowsWhatTheSwapDoes(t *testing.T) {
	s, o := incumbentsSite(t)
	golden(t, "plan-swap-empty", o.look(0, "plan"))

	// The incumbent keeps such a node as a target.
	s.EditNode("b", lab.Taint(lab.ControlPlaneRole))
	golden(t, "plan-swap", o.look(1, "plan"))
	var plan struct{ Services []inspect.Preview }
	must(0, json.Unmarshal([]byte(o.look(1, "plan", "-o", "json")), &plan))(t)
	var planned, done []string
	for _, service := range plan.Services {
		for _, step := range service.Steps {
			planned = append(planned, string(step.Action)+" "+step.Changes[0].Old)
		}
	}

	before := len(s.Gateway.Calls())
	s.start(s.Binary())
	waitForSyncs(t, s.Lab, s.services, 1)
	s.WaitForQuiet()
	for _, call := range s.Gateway.Calls()[before:].Writes() {
		id := s.names["node-b"]
		switch {
		case strings.HasPrefix(call.Action, "Deregister") && call.Mentions(id) && !call.Mentions(s.names["node-a"]):
			done = append(done, "deregister "+id)
		case strings.Contains(call.String(), "ConnectionDraining.Enabled=true"):
			done = append(done, "update false")
		default:
			done = append(done, call.String())
		}
	}
	equal(t, "the swap's writes", slices.Sorted(slices.Values(done)), slices.Sorted(slices.Values(planned)))
	o.look(0, "plan")
}

// abandon removes a Service behind the controller's back.
func (s *site) abandon(t *testing.T, name string) *v1.Service {
	services := s.Kube.CoreV1().Services(lab.Namespace)
	service := must(services.Patch(t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`),
		metav1.PatchOptions{}))(t)
	s.DeleteServices(service)
	return service
}

func TestOrphans(t *testing.T) {
	s, o := incumbentsSite(t)
	equal(t, "orphans at first", o.look(0, "orphans"), "No orphans.\n")

	// One load balancer is left whole. Two are gone, and their groups and rules are left.
	s.abandon(t, "nlb-local")
	must(s.ELB.DeleteLoadBalancer(t.Context(), &elb.DeleteLoadBalancerInput{
		LoadBalancerName: new(lab.BalancerName(s.abandon(t, "clb-default"))),
	}))(t)
	must(s.ELBv2.DeleteLoadBalancer(t.Context(), &elbv2.DeleteLoadBalancerInput{
		LoadBalancerArn: s.NLB(s.abandon(t, "nlb-default")).LoadBalancerArn,
	}))(t)
	golden(t, "orphans", o.look(0, "orphans"))
	golden(t, "orphans-json", o.look(0, "orphans", "-o", "json"))
	golden(t, "orphans-declined", o.typing("n\n").look(0, "orphans", "--delete"))
	contains(t, "without an answer", o.look(0, "orphans", "--delete"), "Nothing is deleted")

	limited := o
	limited.kubeconfig = s.Kubeconfig("developer")
	contains(t, "the refusal", limited.look(2, "orphans", "--delete", "--yes"), "listing Services in every namespace")

	t.Log("a load balancer that someone takes over during the run is spared")
	whole := s.abandon(t, "clb-local")
	kept := lab.BalancerName(s.abandon(t, "clb-private"))
	remove := s.Gateway.Intercept(func(ctx context.Context, call gateway.Call, next gateway.Handler) gateway.Response {
		if call.Is(gateway.ELB, "DeleteLoadBalancer") {
			_, err := s.ELB.RemoveTags(ctx, &elb.RemoveTagsInput{
				LoadBalancerNames: []string{kept},
				Tags:              []elbtypes.TagKeyOnly{{Key: new("kubernetes.io/service-name")}},
			})
			if err != nil {
				t.Error(err)
			}
		}
		return next(ctx, call)
	})
	contains(t, "the output", o.typing("y\n").run(0, "orphans", "--delete"),
		"deleted ClassicLoadBalancer "+lab.BalancerName(whole), "skipped ClassicLoadBalancer "+kept)
	remove()
	equal(t, "orphans afterwards", o.look(0, "orphans"), "No orphans.\n")

	s.abandon(t, "nlb-udp")
	golden(t, "orphans-deleted", o.run(0, "orphans", "--delete", "--yes"))
	t.Log("the living Services lack nothing")
	o.look(0, "plan")
}
