package lab

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/e2e/internal/gateway"
)

// Region is where every lab's resources are.
const Region = "us-east-1"

// Lab is one cluster in one VPC. Use it from the goroutine of the test that made it.
type Lab struct {
	ClusterID string
	Network
	Gateway *gateway.Gateway

	// These clients are for the test itself: the gateway neither records nor intercepts their calls.
	EC2   *ec2.Client
	ELB   *elb.Client
	ELBv2 *elbv2.Client

	// Kube and Admin act as a cluster administrator.
	Kube  kubernetes.Interface
	Admin *rest.Config

	t         T
	ctx       context.Context
	shared    *Shared
	dir       string
	authority authority
	baseline  []string
	launched  int
	nodeNames map[string]string
}

// New starts a lab with the shipped RBAC, and as yet no nodes or controller.
func (s *Shared) New(t T) *Lab {
	t.Helper()
	return s.NewNamed(t, "")
}

// NewNamed is New with a chosen cluster ID, for tests that depend on the names derived from it.
func (s *Shared) NewNamed(t T, clusterID string) *Lab {
	t.Helper()
	return s.newLab(t, clusterID, "127.0.0.1", slices.Concat(withoutNodes, withAdmissionPolicies)...)
}

// NewWithStockAPIs is New without MutatingAdmissionPolicy, which Kubernetes 1.34 does not serve by default.
func (s *Shared) NewWithStockAPIs(t T) *Lab {
	t.Helper()
	return s.newLab(t, "", "127.0.0.1", withoutNodes...)
}

// NewForRealNodes is New with the apiserver on RouterAddress, which this network namespace must have.
func (s *Shared) NewForRealNodes(t T) *Lab {
	t.Helper()
	return s.newLab(t, "", RouterAddress, withAdmissionPolicies...)
}

func (s *Shared) newLab(t T, clusterID, address string, apiServerFlags ...string) *Lab {
	t.Helper()
	l := s.newAWS(t, clusterID)
	l.startAPIServer(address, apiServerFlags...)
	l.Apply(filepath.Join(s.Root, "deploy", "static-pod", "rbac.yaml"))
	l.Apply(filepath.Join(s.Root, "deploy", "static-pod", "rbac-pods.yaml"))
	return l
}

// NewAWS starts the AWS half of a lab, without Kubernetes.
func (s *Shared) NewAWS(t T) *Lab {
	t.Helper()
	return s.newAWS(t, "")
}

func (s *Shared) newAWS(t T, clusterID string) *Lab {
	t.Helper()
	account := fmt.Sprint(100_000_000_000 + rand.Int64N(900_000_000_000))
	l := &Lab{
		ClusterID: cmp.Or(clusterID, "lab-"+account),
		t:         t, ctx: context.Background(), shared: s, dir: tempDir(t, s.dir), nodeNames: map[string]string{},
	}
	l.startGateway(account)
	l.createNetwork()
	t.Cleanup(l.destroyNetwork)
	l.ResetBaseline()
	return l
}

func (l *Lab) startGateway(account string) {
	options := gateway.Options{Emulator: l.shared.emulatorURL, Region: Region, Account: account}
	if os.Getenv("LAB_CORRECTIONS") != "off" {
		options.Corrections = gateway.MotoCorrections()
	}
	l.Gateway = gateway.Start(options)
	l.t.Cleanup(func() {
		l.Gateway.Close()
		if applied := l.Gateway.AppliedCorrections(); testing.Testing() && len(applied) > 0 {
			l.t.Logf("relied on moto's corrections: %s", strings.Join(applied, ", "))
		}
		if calls := l.Gateway.Calls(); l.t.Failed() && len(calls) > 0 {
			l.t.Logf("last AWS calls:\n%s", lastLines(calls.String(), 60))
		}
	})
	l.t.Cleanup(l.checkNoneDenied)
	config := aws.Config{
		Region:           Region,
		BaseEndpoint:     aws.String(l.Gateway.DirectURL()),
		Credentials:      credentials.NewStaticCredentialsProvider("test", "test", ""),
		RetryMaxAttempts: 1,
	}
	l.EC2, l.ELB, l.ELBv2 = ec2.NewFromConfig(config), elb.NewFromConfig(config), elbv2.NewFromConfig(config)
}

// For returns the same lab for use in a subtest. Processes that it starts end with that.
func (l *Lab) For(t T) *Lab {
	other := *l
	other.t = t
	return &other
}

// WaitUntil polls check until it returns nil, and fails the test with its last error if it never does.
func (l *Lab) WaitUntil(what string, check func() error) {
	l.t.Helper()
	waitUntil(l.t, what, check)
}

// WriteFile writes a new file in the lab's folder and returns its path.
func (l *Lab) WriteFile(content []byte) string {
	l.t.Helper()
	file, err := os.CreateTemp(l.dir, "file-")
	must(l.t, err)
	defer file.Close()
	_, err = file.Write(content)
	must(l.t, err)
	return file.Name()
}

// outcome lets a call's two results be checked in one expression: try(call()).or(t).
type outcome[V any] struct {
	value V
	err   error
}

func try[V any](value V, err error) outcome[V] { return outcome[V]{value, err} }

func (o outcome[V]) or(t T) V {
	t.Helper()
	must(t, o.err)
	return o.value
}
