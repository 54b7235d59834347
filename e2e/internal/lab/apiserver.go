package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// authority signs the lab's certificates. They all share its key, which protects nothing.
type authority struct {
	certificate     *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

func newAuthority(t T) authority {
	key := try(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).or(t)
	certificate := try(cert.NewSelfSignedCACert(cert.Config{CommonName: "lab"}, key)).or(t)
	return authority{
		certificate: certificate, certPEM: try(cert.EncodeCertificates(certificate)).or(t),
		key: key, keyPEM: try(keyutil.MarshalPrivateKeyToPEM(key)).or(t),
	}
}

// issue returns a certificate that serves at the apiserver's addresses and identifies a user.
func (a authority) issue(t T, user string, groups ...string) []byte {
	der := try(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv4(10, 96, 0, 1), net.ParseIP(RouterAddress)},
		NotBefore:   a.certificate.NotBefore,
		NotAfter:    a.certificate.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.certificate, a.key.Public(), a.key)).or(t)
	return try(cert.EncodeCertificates(&x509.Certificate{Raw: der})).or(t)
}

// RouterAddress is where real nodes reach the apiserver.
const RouterAddress = "10.0.0.1"

// withoutNodes is for an apiserver on loopback. No controller runs that would lift the not-ready taint, or make
// default service accounts.
var withoutNodes = []string{
	"--endpoint-reconciler-type=none", "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
}

var withAdmissionPolicies = []string{
	"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
}

func (l *Lab) startAPIServer(address string, flags ...string) {
	l.authority = newAuthority(l.t)
	port := FreePort(l.t)
	ca, key := l.WriteFile(l.authority.certPEM), l.WriteFile(l.authority.keyPEM)
	host := "https://" + net.JoinHostPort(address, strconv.Itoa(port))
	flags = slices.Concat(flags, []string{
		"--etcd-servers=" + l.shared.etcdURL, "--etcd-prefix=/" + filepath.Base(l.dir),
		// Compaction is etcd-wide, so one lab's would cut short the watches of another.
		"--etcd-compaction-interval=0",
		"--bind-address=" + address, "--advertise-address=" + address, fmt.Sprint("--secure-port=", port),
		"--service-cluster-ip-range=10.96.0.0/16,fd00:10:96::/112",
		"--tls-cert-file=" + l.WriteFile(l.authority.issue(l.t, "kube-apiserver")), "--tls-private-key-file=" + key,
		"--authorization-mode=Node,RBAC", "--client-ca-file=" + ca,
		"--kubelet-client-certificate=" + l.WriteFile(l.authority.issue(l.t, "kube-apiserver", "system:masters")),
		"--kubelet-client-key=" + key, "--kubelet-preferred-address-types=InternalIP",
		"--requestheader-client-ca-file=" + ca, "--requestheader-allowed-names=front-proxy-client",
		"--requestheader-username-headers=X-Remote-User",
		"--service-account-issuer=" + host,
		"--service-account-key-file=" + key, "--service-account-signing-key-file=" + key,
		"--enable-priority-and-fairness=false",
	})
	server := startProcess(l.t, l.dir, []string{"HOME=" + l.dir}, l.shared.Program(l.t, "kube-apiserver"), flags...)
	l.Admin = &rest.Config{
		Host: host, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{
			CAData:   l.authority.certPEM,
			CertData: l.authority.issue(l.t, "admin", "system:masters"),
			KeyData:  l.authority.keyPEM,
		},
	}
	l.Kube = try(kubernetes.NewForConfig(l.Admin)).or(l.t)
	server.waitUntilReady(func() error {
		return errors.Join(
			l.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(l.ctx).Error(),
			try(l.Kube.CoreV1().Namespaces().Get(l.ctx, Namespace, metav1.GetOptions{})).err)
	})
}

// Kubeconfig writes a kubeconfig for a user and returns its path. The group system:masters may do anything;
// the user system:serviceaccount:NAMESPACE:NAME has that service account's bindings.
func (l *Lab) Kubeconfig(user string, groups ...string) string {
	l.t.Helper()
	return l.WriteFile(try(clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"lab": {Server: l.Admin.Host, CertificateAuthorityData: l.authority.certPEM},
		},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			"lab": {ClientCertificateData: l.authority.issue(l.t, user, groups...), ClientKeyData: l.authority.keyPEM},
		},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	})).or(l.t))
}

// Apply applies every object in a YAML file, and fails on a field that the apiserver does not know.
func (l *Lab) Apply(path string) {
	l.t.Helper()
	file := try(os.Open(path)).or(l.t)
	defer file.Close()
	client := try(dynamic.NewForConfig(l.Admin)).or(l.t)
	mapper := restmapper.NewDiscoveryRESTMapper(try(restmapper.GetAPIGroupResources(l.Kube.Discovery())).or(l.t))
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		must(l.t, err)
		if object.Object == nil {
			continue
		}
		kind := object.GroupVersionKind()
		resource := try(mapper.RESTMapping(kind.GroupKind(), kind.Version)).or(l.t).Resource
		try(client.Resource(resource).Namespace(object.GetNamespace()).
			Apply(l.ctx, object.GetName(), &object, metav1.ApplyOptions{FieldManager: "lab", Force: true})).or(l.t)
	}
}
