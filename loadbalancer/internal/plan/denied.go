package plan

import (
	"sync"

	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// saidDenied holds the IAM actions already logged. A process has one IAM identity.
var saidDenied sync.Map

// SayDenied logs, once for each action, that a step takes a worse way because IAM denied it the better one.
func SayDenied(err error, neededFor string) {
	action := awsapi.Action(err)
	if _, said := saidDenied.LoadOrStore(action, true); !said {
		klog.InfoS("Going on without an IAM permission", "action", action, "neededFor", neededFor)
	}
}
