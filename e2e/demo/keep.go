package main

import (
	"fmt"
	"path/filepath"

	v1 "k8s.io/api/core/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

const instructions = `
The lab is running; Ctrl-C ends it. Paste this into another terminal, and use
that terminal for nothing else: its AWS settings now point at the emulator.

  export KUBECONFIG=%s
  export AWS_ENDPOINT_URL=%s AWS_EC2_METADATA_DISABLED=true
  export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
  unset AWS_PROFILE AWS_SESSION_TOKEN
  export PATH="$PATH":%q
  CONFIG=%s
  ccm() { %q "$@" --cloud-config "$CONFIG"; }

Then try:

  ccm explain default/nlb
  kubectl taint node worker-1 karpenter.sh/disrupted:NoSchedule
  ccm explain --node worker-1
  kubectl describe service nlb
  ccm plan -f %s
  ccm orphans
  ccm doctor
`

// keepRunning never returns: an interrupt ends the lab.
func keepRunning(l *lab.Lab, root string) {
	l.StartController(lab.Controller{Config: "[LoadBalancer]\nDriftInterval = 30s"})
	l.AddControlPlane("control-plane-1")
	l.AddWorker("worker-1")
	l.AddWorker("worker-2", lab.Label("pool", "edge"))
	l.AddWorker("worker-3", lab.Ready(false))
	l.AddWorker("worker-4", lab.Label(v1.LabelNodeExcludeBalancers, "true"))
	for _, service := range []*v1.Service{l.CreateService("classic"), l.CreateService("nlb", lab.AsNLB)} {
		l.WaitForTargets(service, "worker-1", "worker-2")
	}
	fmt.Printf(instructions, adminKubeconfig(l), l.Gateway.URL(), filepath.Join(root, ".lab", "bin"),
		l.WriteFile([]byte(l.CloudConfig())), l.Binary(), l.WriteFile([]byte(editedService)))
	select {}
}
