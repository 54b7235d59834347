package trigger

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
)

// onForbidden is for an informer that RBAC may deny. It keeps those errors out of the log.
func onForbidden(handle func(*cache.Reflector)) cache.WatchErrorHandlerWithContext {
	return func(ctx context.Context, reflector *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			handle(reflector)
		} else {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
	}
}
