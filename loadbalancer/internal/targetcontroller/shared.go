package targetcontroller

import (
	"context"
	"time"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// In a shared target group, a target is put on record before it is registered, and taken off after it is
// deregistered. So no crash leaves one that nobody would remove.

// staysOwnedFor keeps a new target on record although AWS does not list it. One read that trails would lose it for
// good.
const staysOwnedFor = time.Minute

func (s *bindingSync) inheritOwned(ctx context.Context, b *Published) error {
	if b.Owned == nil || b.Access < binding.RemoveOnly {
		return nil
	}
	return b.Shared.Inherit(ctx, b.Key, b.LBCBindings)
}

// storeOwned reports whether the binding has come to own more targets.
func (s *bindingSync) storeOwned(
	ctx context.Context, b *Published, e *binding.Evaluation, groups targets.TargetGroups,
) (grew bool, err error) {
	if b.Owned == nil || len(groups) < len(b.Groups) || len(groups) == 0 {
		return false, nil
	}
	_, mayBeUnlisted := b.Memory.RereadIn(false)
	if left := staysOwnedFor - s.Clock.Since(s.ownedGrewAt); left > 0 {
		mayBeUnlisted, s.waits = true, append(s.waits, left)
	}
	before, owned := b.Owned(), e.Targets.ToOwn(groups, mayBeUnlisted)
	err = b.Shared.Store(ctx, b.Key, owned)
	if grew = err == nil && !before.IsSuperset(owned); grew {
		s.ownedGrewAt = s.Clock.Now()
	}
	return grew, err
}
