package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/lab"
)

func TestStaticPodCommandRunsUnderShippedRBAC(t *testing.T) {
	l := newLab(t)
	folder := filepath.Join(shared.Root, "deploy", "static-pod")
	l.Apply(filepath.Join(folder, "aws-cloud-controller-manager.yaml"))
	pod := must(l.Kube.CoreV1().Pods("kube-system").Get(t.Context(), "aws-cloud-controller-manager", metav1.GetOptions{}))(t)

	config := append(must(os.ReadFile(filepath.Join(folder, "cloud.conf")))(t), l.CloudConfig()...)
	mount := pod.Spec.Containers[0].VolumeMounts[0].MountPath
	mounted := strings.NewReplacer(mount+"/cloud.conf", l.WriteFile(config), mount+"/kubeconfig", l.Kubeconfig(lab.ControllerUser))
	var args []string
	for _, arg := range pod.Spec.Containers[0].Command[1:] {
		args = append(args, mounted.Replace(arg))
	}
	controller := l.Start(nil, l.Binary(), append(args, fmt.Sprint("--secure-port=", lab.FreePort(t)))...)

	instance := l.Launch(1, lab.Machine{})[0]
	l.Join(instance.ID, instance, lab.Uninitialized)
	services := bothKinds(l, lab.Local)
	waitForSyncs(t, l, services, 1)
	waitForTargets(t, l, services, instance.ID)
	l.DeleteServices(services...)
	l.NothingLeft()

	for line := range strings.Lines(controller.Log()) {
		if strings.Contains(line, "forbidden") {
			t.Errorf("RBAC refused a request: %s", line)
		}
	}
}
