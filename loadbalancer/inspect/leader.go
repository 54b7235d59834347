package inspect

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

const (
	// renewalPatience is more than the time between a leader's renewals. It tells a dead one from a clock that is off.
	renewalPatience = 3 * time.Second
	leaseSlack      = 5 * time.Second
)

// LeaseHidden is the reason when the lease cannot be read.
const LeaseHidden = "LeaseHidden"

// ReadLeader returns whether a controller leads. It takes NAMESPACE/NAME, or "" for one that holds no election.
// hasRun says that some controller has.
func ReadLeader(ctx context.Context, client kubernetes.Interface, leaseName string, hasRun bool) Condition {
	namespace, name, isElected := strings.Cut(leaseName, "/")
	if !isElected {
		return Condition{metav1.ConditionUnknown, "NoElection",
			"the controller holds no election, so nothing shows whether it runs"}
	}
	leases := client.CoordinationV1().Leases(namespace)
	lease, err := leases.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && hasRun:
		return Condition{metav1.ConditionFalse, "NoLeader", "no controller leads: there is no lease " + leaseName}
	case apierrors.IsNotFound(err):
		return Condition{metav1.ConditionUnknown, "NotInstalled", "no controller has run in this cluster yet"}
	case err != nil:
		return Condition{metav1.ConditionUnknown, LeaseHidden, "it is not known whether a controller leads: " +
			err.Error()}
	}
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{})
	lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + leaseSlack
	if time.Since(renewed.Time) > lasts {
		time.Sleep(renewalPatience)
		if again, err := leases.Get(ctx, name, metav1.GetOptions{}); err != nil ||
			again.ResourceVersion == lease.ResourceVersion {
			return Condition{metav1.ConditionFalse, "NoLeader", fmt.Sprintf("no controller leads: the lease %s was "+
				"last renewed at %s", leaseName, renewed.UTC().Format(time.RFC3339))}
		}
	}
	return Condition{metav1.ConditionTrue, "Leading", "a controller holds the lease " + leaseName}
}
