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
func (r *rig) view() inspect.View {
	return inspect.View{
		AWS: r.aws.Clients().Read, Kubernetes: r.api.connect(context.Background()),
		Dynamic: r.api.connectDynamic(context.Background()),
		Cluster: r.aws.Cluster, Config: r.config, ClusterName: clusterName,
	}
}

func (r *rig) previews() []preview {
	ctx := context.Background()
	inspector, err := inspect.New(ctx, r.view())
	r.must(err)
	previews, err := inspector.Preview(ctx, inspector.Services())
	r.must(err)
	return previews
}
