package lab

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CertificatePrefix begins the ARN of a certificate that the emulator takes without having it.
const CertificatePrefix = "arn:aws:iam::123456789012:server-certificate/"

// EnableIPv6 gives the VPC and its public subnets IPv6 ranges.
func (l *Lab) EnableIPv6() {
	l.t.Helper()
	block := try(l.EC2.AssociateVpcCidrBlock(l.ctx, &ec2.AssociateVpcCidrBlockInput{
		VpcId: &l.VPC, AmazonProvidedIpv6CidrBlock: new(true),
	})).or(l.t)
	address := netip.MustParsePrefix(*block.Ipv6CidrBlockAssociation.Ipv6CidrBlock).Addr().As16()
	for i, subnet := range l.PublicSubnets {
		address[7] = byte(i)
		try(l.EC2.AssociateSubnetCidrBlock(l.ctx, &ec2.AssociateSubnetCidrBlockInput{
			SubnetId: &subnet.ID, Ipv6CidrBlock: new(netip.PrefixFrom(netip.AddrFrom16(address), 64).String()),
		})).or(l.t)
	}
}

// ExampleFiles returns the paths of the shipped examples. Each has a Service with the file's name.
func (l *Lab) ExampleFiles() []string {
	return try(filepath.Glob(filepath.Join(l.shared.Root, "deploy", "examples", "*.yaml"))).or(l.t)
}

// ApplyExample puts the lab's IDs in place of the example's, and returns its Service.
func (l *Lab) ApplyExample(path string) *v1.Service {
	l.t.Helper()
	address := func() string { return *try(l.EC2.AllocateAddress(l.ctx, nil)).or(l.t).AllocationId }
	placeholders := strings.NewReplacer(
		"subnet-0aaaaaaaaaaaaaaaa", l.PublicSubnets[0].ID, "subnet-0bbbbbbbbbbbbbbbb", l.PublicSubnets[1].ID,
		"eipalloc-0aaaaaaaaaaaaaaaa", address(), "eipalloc-0bbbbbbbbbbbbbbbb", address(),
		"arn:aws:acm:us-east-1:123456789012:certificate/", CertificatePrefix,
		// kubectl takes the namespace from its context.
		"\nmetadata:\n", "\nmetadata:\n  namespace: "+Namespace+"\n")
	l.Apply(l.WriteFile([]byte(placeholders.Replace(string(try(os.ReadFile(path)).or(l.t))))))
	name := strings.TrimSuffix(filepath.Base(path), ".yaml")
	return try(l.Kube.CoreV1().Services(Namespace).Get(l.ctx, name, metav1.GetOptions{})).or(l.t)
}
