package gateway

import (
	"bytes"
	"context"
	"maps"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// AppliedCorrections names the corrections that have changed a call or an answer so far.
func (g *Gateway) AppliedCorrections() []string {
	g.correctionsMutex.Lock()
	defer g.correctionsMutex.Unlock()
	return slices.Sorted(maps.Keys(g.applied))
}

// noting records whether a correction does more than pass one call and its answer through.
func (g *Gateway) noting(correction Interceptor) Interceptor {
	name := nameOf(correction)
	return func(ctx context.Context, call Call, next Handler) Response {
		var plain *Response
		response := correction(ctx, call, func(ctx context.Context, passed Call) Response {
			answer := next(ctx, passed)
			if passed.String() == call.String() {
				plain = &answer
			}
			return answer
		})
		if plain == nil || !sameAnswer(*plain, response) {
			g.applied[name] = true
		}
		return response
	}
}

// nameOf gives the function's name, or for a closure that of the function that made it.
func nameOf(correction Interceptor) string {
	parts := strings.Split(path.Base(runtime.FuncForPC(reflect.ValueOf(correction).Pointer()).Name()), ".")
	parts = slices.DeleteFunc(parts, func(part string) bool {
		return strings.Trim(strings.TrimPrefix(part, "func"), "0123456789") == ""
	})
	return parts[len(parts)-1]
}

// sameAnswer overlooks what merely reading and writing XML changes.
func sameAnswer(before, after Response) bool {
	if before.Status != after.Status {
		return false
	}
	if bytes.Equal(before.Body, after.Body) {
		return true
	}
	document := etree.NewDocument()
	if document.ReadFromBytes(before.Body) != nil {
		return false
	}
	rewritten, err := document.WriteToBytes()
	return err == nil && bytes.Equal(rewritten, after.Body)
}
