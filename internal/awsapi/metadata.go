package awsapi

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// Identity is the instance that this process runs on.
type Identity struct {
	Region     string
	InstanceID string
}

// OwnIdentity asks instance metadata. The SDK gives up after five seconds.
func OwnIdentity(ctx context.Context, access Access) (Identity, error) {
	loaded, err := access.load(ctx)
	if err != nil {
		return Identity{}, err
	}
	document, err := imds.NewFromConfig(loaded).GetInstanceIdentityDocument(ctx, nil)
	if err != nil {
		return Identity{}, err
	}
	if document.Region == "" || document.InstanceID == "" {
		return Identity{}, errors.New("the identity document lacks the region or the instance ID")
	}
	return Identity{Region: document.Region, InstanceID: document.InstanceID}, nil
}
