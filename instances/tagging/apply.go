package tagging

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

// visibleAfter is the longest that EC2 can take to know a new instance.
const visibleAfter = 5 * time.Minute

// write removes before it adds, so that a renamed key fits on an instance at its quota.
func (c *controller) write(ctx context.Context, changes []*change) {
	var adding []*change
	removing := map[string][]*change{}
	for _, planned := range changes {
		if len(planned.add) > 0 {
			adding = append(adding, planned)
		}
		if len(planned.remove) > 0 {
			key := encode(planned.remove)
			removing[key] = append(removing[key], planned)
		}
	}
	for _, group := range removing {
		together(group, func(planned *change, err error) { planned.removeErr = err }, func(ids []string) error {
			_, err := c.EC2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: ids, Tags: group[0].remove.EC2()})
			return err
		})
	}
	together(adding, func(planned *change, err error) { planned.addErr = err }, func(ids []string) error {
		_, err := c.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: c.tags.EC2()})
		return err
	})
}

// together makes one call for the group. One bad instance fails a call whole, so each then gets its own.
func together(group []*change, report func(*change, error), call func(ids []string) error) {
	if len(group) == 0 {
		return
	}
	var ids []string
	for _, planned := range group {
		ids = append(ids, planned.instanceID)
	}
	err := call(ids)
	singly := err != nil && len(group) > 1 && !awsapi.IsThrottled(err)
	for _, planned := range group {
		if singly {
			err = call([]string{planned.instanceID})
		}
		report(planned, err)
	}
}

// conclude records a written change on its Nodes, and returns an error if it is worth retrying.
func (c *controller) conclude(ctx context.Context, done *change) error {
	if isAbsent(done.addErr) && time.Since(done.nodes[0].CreationTimestamp.Time) >= visibleAfter {
		klog.FromContext(ctx).Info("Not tagging an instance that EC2 does not know", "instance", done.instanceID)
		return nil
	}
	if done.addErr != nil {
		return done.addErr
	}
	record := maps.Clone(c.tags)
	retry := awsapi.Ignore(isAbsent, done.removeErr)
	if retry != nil {
		maps.Copy(record, done.remove)
	}
	if awsapi.IsDenied(retry) {
		c.deniedOnce.Do(func() {
			klog.FromContext(ctx).Error(retry, "Old tags stay on instances; allow ec2:DeleteTags and restart")
		})
		retry = nil
	}
	for _, node := range done.nodes {
		retry = errors.Join(retry, c.mark(ctx, node, encode(record)))
	}
	return retry
}

func isAbsent(err error) bool { return awsapi.IsNotFound(err) || awsapi.Code(err) == "InvalidID" }

func (c *controller) mark(ctx context.Context, node *v1.Node, record string) error {
	label, labelled := node.Labels[digestLabel]
	if label == c.digest && node.Annotations[recordAnnotation] == record {
		return nil
	}
	// The UID keeps the patch off a new Node of the same name.
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		UID:         node.UID,
		Labels:      map[string]string{digestLabel: c.digest},
		Annotations: map[string]string{recordAnnotation: record},
	}})
	if err != nil {
		return err
	}
	_, err = c.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err == nil && !labelled {
		firstTagDelay.Observe(time.Since(node.CreationTimestamp.Time).Seconds())
	}
	return awsapi.Ignore(apierrors.IsNotFound, err)
}
