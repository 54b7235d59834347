package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StartControlPlane starts the controller manager and the scheduler, for real nodes.
func (l *Lab) StartControlPlane() {
	l.t.Helper()
	flags := []string{"--kubeconfig=" + l.Kubeconfig("admin", "system:masters"), "--leader-elect=false",
		"--secure-port=0"}
	l.Start(nil, l.shared.Program(l.t, "kube-scheduler"), flags...).HideLog()
	l.Start(nil, l.shared.Program(l.t, "kube-controller-manager"),
		append(flags, "--cloud-provider=external", "--root-ca-file="+l.CAFile())...).HideLog()
}

// CAFile returns the path of the certificate that has signed all of the lab's.
func (l *Lab) CAFile() string { return l.WriteFile(l.authority.certPEM) }

// EndpointFor returns the gateway's URL for a controller that the lab does not start itself. It allows the actions
// of that controller's iam-policy.
func (l *Lab) EndpointFor(args ...string) string { return l.endpointFor(l.Binary(), args, nil) }

// NameNode says under which name an instance's own kubelet registers it.
func (l *Lab) NameNode(name string, instance Instance) { l.nodeNames[instance.ID] = name }

// ShellEnvironment is that of an administrator who has the lab's programs and the binary under test.
func (l *Lab) ShellEnvironment() []string {
	path := []string{filepath.Join(l.shared.Root, ".lab", "bin"), filepath.Dir(l.Binary()), os.Getenv("PATH")}
	return slices.Concat(l.environment(l.Gateway.URL()), l.adminEnvironment(),
		[]string{"PATH=" + strings.Join(path, ":")})
}

// ServerCertificateFile returns the path of a certificate with its key.
func (l *Lab) ServerCertificateFile() string {
	return l.WriteFile(append(l.authority.issue(l.t, "load balancer"), l.authority.keyPEM...))
}
