package spec

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/traffic"
)

// Names is a class's way to name and tag AWS resources. What it returns is stored in AWS: never change that.
// A salt sets the names of a Service's later load balancers apart from those of its first.
type Names interface {
	// LoadBalancer returns "" for the default name.
	LoadBalancer(id Identity, scheme, salt string) string
	// TargetGroup takes the settings that go into the name.
	TargetGroup(id Identity, port int32, protocol traffic.Protocol, targetType, health string) NameRecipe
	// SecurityGroup is for an NLB's own. clusterName is --cluster-name.
	SecurityGroup(id Identity, clusterName, salt string) string
	// Tags returns those that a resource gets besides OwnerTags, or nil.
	Tags(id Identity, resource string) awsapi.Tags
}

// Digest ends the name of a resource.
type Digest = [5]byte

// NameRecipe is the input of a target group name's digest, on either side of the Service port.
type NameRecipe struct {
	Before, After string
	Sum           func([]byte) Digest
}

// sumSHA1 made the stored names. It guards nothing.
func sumSHA1(input []byte) Digest {
	sum := sha1.Sum(input)
	return Digest(sum[:])
}

func sumSHA256(input []byte) Digest {
	sum := sha256.Sum256(input)
	return Digest(sum[:])
}

func (id Identity) nameFrom(seed string) string {
	return fmt.Sprintf("%s%x", id.NamePrefix(), sumSHA256([]byte(seed)))
}

type incumbentNames struct{}

func (incumbentNames) LoadBalancer(Identity, string, string) string { return "" }

func (incumbentNames) TargetGroup(
	id Identity, port int32, protocol traffic.Protocol, targetType, health string,
) NameRecipe {
	return NameRecipe{
		Before: id.Cluster.ID + id.Service.Namespace + id.Service.Name,
		After:  strconv.Itoa(int(port)) + string(protocol) + targetType + health,
		Sum:    sumSHA1,
	}
}

func (incumbentNames) SecurityGroup(id Identity, clusterName, salt string) string {
	return id.nameFrom(clusterName + id.Service.Name + id.Service.Namespace + string(id.UID) + salt)
}

func (incumbentNames) Tags(Identity, string) awsapi.Tags { return nil }

type lbcNames struct{}

func (lbcNames) LoadBalancer(id Identity, scheme, salt string) string {
	return id.nameFrom(id.Cluster.ID + string(id.UID) + scheme + salt)
}

func (lbcNames) TargetGroup(id Identity, port int32, protocol traffic.Protocol, targetType, health string) NameRecipe {
	return NameRecipe{
		Before: id.Cluster.ID + string(id.UID) + strconv.Itoa(int(port)),
		After:  targetType + string(protocol) + health,
		Sum:    sumSHA256,
	}
}

func (lbcNames) SecurityGroup(id Identity, _, salt string) string {
	return incumbentNames{}.SecurityGroup(id, id.Cluster.ID, salt)
}

func (lbcNames) Tags(id Identity, resource string) awsapi.Tags {
	return awsapi.Tags{awsapi.LBCClusterTag: id.Cluster.ID, LBCStackTag: id.Service.String(), lbcResourceTag: resource}
}
