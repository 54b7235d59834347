package observe

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// ErrTagsHidden is for a load balancer that has another name than its default one.
var ErrTagsHidden = errors.New("this load balancer is found by its tags, and IAM does not allow " + describeTags)

// catalog is the way to the load balancers of one kind.
type catalog[Description any] struct {
	shared *cache[Listing[Description]]
	read   func(ctx context.Context, name ...string) (Listing[Description], error)
	nameOf func(Description) string
}

// match is the Service's load balancer in a listing.
type match[Description any] struct {
	description *Description
	listing     Listing[Description]
	// otherNames are those of the region's load balancers, if they were all listed and none is the Service's.
	otherNames sets.Set[string]
}

func everyOne[Description any](
	read func(context.Context, ...string) (Listing[Description], error),
) func(context.Context) (Listing[Description], error) {
	return func(ctx context.Context) (Listing[Description], error) { return read(ctx) }
}

// find goes by the default name, and by tags if the load balancer may have another.
// A name on record only says where to look first.
func (c catalog[Description]) find(
	ctx context.Context, r Reader, look search,
) (found match[Description], err error) {
	id, recorded := r.Memory.id, r.Hints.Name
	var names []string
	if recorded != "" {
		names = append(names, recorded)
	}
	if id.Class.UsesDefaultName {
		names = append(names, id.Name)
	}
	isOurs := func(described Description) bool {
		name := c.nameOf(described)
		return (name == id.Name && id.Class.UsesDefaultName) || id.Owns(name, found.listing.Tags[name])
	}
	ends := func(read func() (Listing[Description], error)) bool {
		found.listing, err = read()
		if i := slices.IndexFunc(found.listing.All, isOurs); i >= 0 && err == nil {
			found.description = &found.listing.All[i]
		}
		return found.description != nil || err != nil
	}
	for _, name := range names {
		if !look.listed && ends(func() (Listing[Description], error) { return c.read(ctx, name) }) {
			return found, err
		}
	}
	hasOtherName := !id.Class.UsesDefaultName || recorded != ""
	if !look.listed && !hasOtherName && r.Asked.Name == "" && r.Asked.Lifecycle.Adopt == "" {
		return found, nil
	}
	if ends(func() (Listing[Description], error) { return c.shared.get(ctx, r.maxAge(look), everyOne(c.read)) }) {
		return found, err
	}
	if found.listing.Tags == nil && hasOtherName {
		return found, ErrTagsHidden
	}
	found.otherNames = sets.New[string]()
	for _, described := range found.listing.All {
		found.otherNames.Insert(c.nameOf(described))
	}
	return found, nil
}
