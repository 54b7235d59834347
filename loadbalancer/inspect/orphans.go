package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/apply"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/claims"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/clb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/kube"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/nlb"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/observe"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/ownership"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/plan"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/securitygroup"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

// Orphan is an AWS resource of this cluster that no Service owns. Its JSON is a stable format.
type Orphan struct {
	Kind OrphanKind `json:"kind"`
	// Name is, for NodeRules, the ID of the group that has them.
	Name string `json:"name"`
	// MadeFor is the Service that it was made for, or else that Service's load balancer, if either is known.
	MadeFor string   `json:"madeFor"`
	Rules   []string `json:"rules,omitempty"`

	steps plan.Plan
}

// OrphanKind is a kind of AWS resource.
type OrphanKind string

// The kinds of orphan.
const (
	OrphanClassic       OrphanKind = "ClassicLoadBalancer"
	OrphanNLB           OrphanKind = "NetworkLoadBalancer"
	OrphanTargetGroup   OrphanKind = "TargetGroup"
	OrphanNodeRules     OrphanKind = "NodeRules"
	OrphanSecurityGroup OrphanKind = "SecurityGroup"
	// OrphanRetained was kept on purpose. It is listed, and never deleted.
	OrphanRetained OrphanKind = "RetainedLoadBalancer"
	// OrphanUnprovenRules may have been written by an operator. They are listed, and never deleted.
	OrphanUnprovenRules OrphanKind = "UnprovenNodeRules"
)

// Orphans returns them in an order in which they can be deleted.
func Orphans(ctx context.Context, view View) ([]Orphan, error) {
	scan, err := scanOrphans(ctx, view)
	if err != nil {
		return nil, err
	}
	return scan.found, nil
}

func scanOrphans(ctx context.Context, view View) (*orphanScan, error) {
	// AWS is read first: what a Service made is then never seen without the Service.
	scan := &orphanScan{Inspector: newInspector(view), living: sets.New[string](), attached: sets.New[string]()}
	if err := scan.readAWS(ctx); err != nil {
		return nil, awsapi.Brief(err)
	}
	if err := scan.readCluster(ctx); err != nil {
		return nil, err
	}
	if err := scan.checkSameCluster(ctx); err != nil {
		return nil, err
	}
	scan.services = slices.DeleteFunc(scan.services, func(service *v1.Service) bool {
		// With the wrong cloud config, a Service's class would not show as ours.
		mayHaveOne := service.Spec.Type == v1.ServiceTypeLoadBalancer || len(service.Finalizers) > 0
		if mayHaveOne {
			scan.living.Insert(kube.KeyOf(service).String())
			for _, id := range scan.loadBalancersOf(service) {
				scan.living.Insert(id.Name)
			}
		}
		return !scan.kube.WantsLoadBalancer(service) && !scan.kube.HasFinalizer(service)
	})
	for _, object := range scan.bindings {
		scan.living.Insert(object.OwnerName())
	}
	scan.claims.AddAllUnread(scan.kube.WithLoadBalancers(), scan.parse)
	scan.findBalancers()
	scan.findTargetGroups()
	scan.findGroupsAndRules()
	scan.findUnownedRules()
	scan.findUnprovenRules()
	return scan, nil
}

// DeleteOrphan looks again, and deletes the resource only if it still is an orphan.
func DeleteOrphan(ctx context.Context, view View, writers awsapi.Writers, orphan Orphan) (deleted bool, err error) {
	scan, err := scanOrphans(ctx, view)
	if err != nil {
		return false, err
	}
	at := slices.IndexFunc(scan.found, func(o Orphan) bool {
		return o.Kind == orphan.Kind && o.Name == orphan.Name && o.MadeFor == orphan.MadeFor
	})
	if at < 0 {
		return false, nil
	}
	applier := apply.Applier{AWS: writers, Cluster: view.Cluster, Observer: scan.observer, Claims: &scan.claims}
	nobodys := apply.Options{Memory: scan.observer.NewMemory(ownership.LoadBalancer{}, func() {})}
	outcome := applier.Apply(ctx, scan.found[at].steps, nobodys)
	return len(outcome.Done) > 0, errors.Join(outcome.Err(), outcome.Leftover())
}

type orphanScan struct {
	*Inspector
	classic      observe.Listing[clb.Description]
	network      observe.Listing[nlb.Description]
	targetGroups []nlb.GroupDescription
	groupTags    map[string]awsapi.Tags
	groups       securitygroup.Groups
	claims       claims.Registry

	// living holds Services as namespace/name, and the names of load balancers that are no orphans.
	// attached holds the ARNs and security groups of those.
	living, attached sets.Set[string]
	found            []Orphan
}

func (o *orphanScan) readAWS(ctx context.Context) (err error) {
	if o.groups, err = o.observer.SecurityGroups.Read(ctx); err != nil {
		return err
	}
	if o.targetGroups, err = o.observer.Network.ListTargetGroups(ctx); err != nil {
		return err
	}
	o.targetGroups = slices.DeleteFunc(o.targetGroups, func(group nlb.GroupDescription) bool {
		return aws.ToString(group.VpcId) != o.view.Cluster.VPCID ||
			!strings.HasPrefix(aws.ToString(group.TargetGroupName), "k8s-")
	})
	if o.classic, err = o.observer.Classic.List(ctx); err != nil {
		return err
	}
	if o.network, err = o.observer.Network.List(ctx); err != nil {
		return err
	}
	var arns []string
	for _, group := range o.targetGroups {
		arns = append(arns, aws.ToString(group.TargetGroupArn))
	}
	o.groupTags, err = o.observer.Network.Tags(ctx, arns)
	if err == nil && (o.classic.Tags == nil || o.network.Tags == nil || o.groupTags == nil) {
		return errors.New("telling whose a load balancer is needs the IAM permission elasticloadbalancing:DescribeTags")
	}
	return err
}

// checkSameCluster guards against another cluster's kubeconfig, with which everything would look orphaned.
func (o *orphanScan) checkSameCluster(ctx context.Context) error {
	nodeList, err := o.kube.Nodes.List()
	if err != nil || nodeList.HasInstanceOf(o.view.Cluster) {
		return err
	}
	const verdict = "the kubeconfig and the cloud config seem to be of different clusters"
	cluster := o.view.Cluster
	if len(o.nodes) > 0 {
		return fmt.Errorf("no Node is an instance with the tag %s: %s", cluster.TagKey(), verdict)
	}
	// A cluster that has been taken down has no Nodes either, and what it left may go.
	instances, err := o.observer.Instances.ListTagged(ctx)
	if len(instances) > 0 {
		return fmt.Errorf("there are no Nodes, yet %s has the tag %s and is %s: %s",
			instances[0].ID, cluster.TagKey(), instances[0].State, verdict)
	}
	return awsapi.Brief(err)
}

// madeFor returns the Service that this cluster made a resource for, or "". What the AWS Load Balancer Controller
// made counts only where classes are served, it does not run, and the Service is gone.
func (o *orphanScan) madeFor(tags awsapi.Tags) string {
	if o.view.Cluster.Owns(tags) && tags[awsapi.ServiceNameTag] != "" {
		return tags[awsapi.ServiceNameTag]
	}
	lbc, service := o.kube.LBC(), tags[spec.LBCStackTag]
	if len(o.kube.Config.Classes) > 0 && lbc != nil && !lbc.Running &&
		tags[awsapi.LBCClusterTag] == o.view.Cluster.ID && !o.living.Has(service) {
		return service
	}
	return ""
}

func (o *orphanScan) findBalancers() {
	judge := func(kind OrphanKind, name, hostname string, tags awsapi.Tags, steps plan.Plan, holds []string) {
		defaultName := cmp.Or(tags[spec.DefaultNameTag], name)
		// The AWS Load Balancer Controller removes that tag from one that it takes back.
		hasService := o.living.Has(defaultName) || o.isAwaited(name, hostname, tags) ||
			(tags[spec.DefaultNameTag] == "" && o.living.Has(tags[spec.LBCStackTag]))
		isKnown := spec.DefaultNameShape.MatchString(defaultName) || tags[spec.LBCStackTag] != ""
		if strings.HasPrefix(tags[spec.RetainedTag], o.view.Cluster.ID+"/") {
			madeFor := cmp.Or(tags[awsapi.ServiceNameTag], tags[spec.LBCStackTag])
			o.found = append(o.found, Orphan{Kind: OrphanRetained, Name: name, MadeFor: madeFor})
		} else if madeFor := o.madeFor(tags); madeFor != "" && isKnown && !hasService {
			steps = append(steps, o.revokeFromFormerNodeGroups(defaultName).Requiring(steps)...)
			o.found = append(o.found, Orphan{Kind: kind, Name: name, MadeFor: madeFor, steps: steps})
			return
		}
		o.living.Insert(name, defaultName)
		o.attached.Insert(holds...)
	}
	for _, lb := range o.classic.All {
		name := aws.ToString(lb.LoadBalancerName)
		judge(OrphanClassic, name, aws.ToString(lb.DNSName), o.classic.Tags[name], clb.Delete(name), lb.SecurityGroups)
	}
	for _, lb := range o.network.All {
		name, arn := aws.ToString(lb.LoadBalancerName), aws.ToString(lb.LoadBalancerArn)
		judge(OrphanNLB, name, aws.ToString(lb.DNSName), o.network.Tags[name],
			nlb.Delete(name, nlb.DeleteLoadBalancer{ARN: arn}), append([]string{arn}, lb.SecurityGroups...))
	}
	o.sortFrom(0)
}

// isAwaited reports whether a Service has the load balancer whatever its record says, or is about to get it back.
func (o *orphanScan) isAwaited(name, hostname string, tags awsapi.Tags) bool {
	return slices.ContainsFunc(o.services, func(service *v1.Service) bool {
		id, isOwn := ownership.Identify(o.identityOf(service), name, tags)
		return isOwn || kube.Hostname(service) == hostname || (!kube.HasHostname(service) && id.MayRestore(tags))
	})
}

func (o *orphanScan) sortFrom(start int) {
	slices.SortFunc(o.found[start:], func(a, b Orphan) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), slices.Compare(a.Rules, b.Rules), cmp.Compare(a.MadeFor, b.MadeFor),
			cmp.Compare(a.Name, b.Name))
	})
}

func (o *orphanScan) findTargetGroups() {
	defer o.sortFrom(len(o.found))
	for _, group := range o.targetGroups {
		name, arn := aws.ToString(group.TargetGroupName), aws.ToString(group.TargetGroupArn)
		madeFor := o.madeFor(o.groupTags[arn])
		// The controller uses or removes a loose group that it can tell is its Service's.
		adopted := func(service *v1.Service) bool {
			if kube.KeyOf(service).String() != madeFor {
				return false
			}
			return slices.ContainsFunc(o.loadBalancersOf(service), func(id ownership.LoadBalancer) bool {
				if other, _ := id.OtherServiceIn(o.groupTags[arn]); other != "" {
					return o.parse(service).MentionsWeights()
				}
				return len(nlb.UnusedGroups(id, "", []nlb.GroupDescription{group}, id.MayHaveNamed)) > 0 &&
					!nlb.HasTwinInUse(id, group, o.targetGroups)
			})
		}
		if madeFor != "" && !o.attached.HasAny(group.LoadBalancerArns...) &&
			!slices.ContainsFunc(o.services, adopted) {
			o.found = append(o.found, Orphan{
				Kind: OrphanTargetGroup, Name: name, MadeFor: madeFor, steps: nlb.DeleteGroup(name, arn),
			})
		}
	}
}
