package simulation

import (
	"context"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

type (
	preview = inspect.Preview
	step    = inspect.Step
)

// previews returns what a sync of each Service would do. Its calls meet IAM, but no pacer and no fault.
func (r *rig) previews() []preview {
	ctx := context.Background()
	inspector, err := inspect.New(ctx, inspect.View{
		AWS: r.aws.Clients().Read, Kubernetes: r.api.connect(ctx),
		Cluster: r.aws.Cluster, Config: r.config, ClusterName: clusterName,
	})
	r.must(err)
	previews, err := inspector.Preview(ctx, inspector.Services())
	r.must(err)
	return previews
}
