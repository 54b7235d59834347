package targetcontroller

import (
	"context"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/binding"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/targets"
)

// In a shared target group, a target is put on record before it is registered, and taken off after it is
// deregistered. So no crash leaves one that nobody would remove.

func (s *bindingSync) inheritOwned(ctx context.Context, b *Published) error {
	if b.Owned == nil || b.Access < binding.RemoveOnly {
		return nil
	}
	return b.Shared.Inherit(ctx, b.Key, b.LBCBindings)
}

// storeOwned reports whether the binding has come to own more targets.
func (s *bindingSync) storeOwned(ctx context.Context, b *Published, choice targets.Choice) (grew bool, err error) {
	if b.Owned == nil {
		return false, nil
	}
	// The members are recalled after this, since those of the choice may be from a read that has trailed a write.
	_, mayBeUnlisted := b.Memory.RereadIn(false)
	groups := s.Observer.Recall(b.Memory, b.Groups).Groups
	if len(groups) < len(b.Groups) || len(groups) == 0 {
		return false, nil
	}
	before, owned := b.Owned(), choice.ToOwn(groups, mayBeUnlisted)
	err = b.Shared.Store(ctx, b.Key, owned)
	return err == nil && !before.IsSuperset(owned), err
}
