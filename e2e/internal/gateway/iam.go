package gateway

import (
	"context"
	"net/http"
	"slices"
)

// Permission is the IAM action that the call needs, such as "ec2:DescribeSubnets".
func (c Call) Permission() string { return apis[c.API].signingName + ":" + c.Action }

// permissions adds the right to tag, which a create that carries tags needs too.
func (c Call) permissions() []string {
	switch {
	case c.API == EC2 && len(c.Members("TagSpecification")) > 0:
		return []string{c.Permission(), newCall(EC2, "CreateTags").Permission()}
	case c.Action != "RemoveTags" && len(c.Members("Tags.member")) > 0:
		return []string{c.Permission(), newCall(c.API, "AddTags").Permission()}
	}
	return []string{c.Permission()}
}

// AllowOnly refuses, as IAM does, every call that needs an action outside the list.
func AllowOnly(actions ...string) Interceptor {
	return func(ctx context.Context, call Call, next Handler) Response {
		code := "AccessDenied"
		if call.API == EC2 {
			code = "UnauthorizedOperation"
		}
		for _, needed := range call.permissions() {
			if !slices.Contains(actions, needed) {
				return Fail(call, http.StatusForbidden, code, "not authorized to perform: "+needed)
			}
		}
		return next(ctx, call)
	}
}
