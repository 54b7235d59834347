package gateway

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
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
		if lacking := call.lacking(actions); len(lacking) > 0 {
			return Fail(call, http.StatusForbidden, code, "not authorized to perform: "+lacking[0])
		}
		return next(ctx, call)
	}
}

// RestrictedURL is an endpoint like URL for one caller, who may take only the given actions. It knows
// nothing of a policy's resources and conditions. The calls that it allows pass through more.
func (g *Gateway) RestrictedURL(actions []string, more ...Interceptor) string {
	authorize := func(ctx context.Context, call Call, next Handler) Response {
		g.mutex.Lock()
		g.denials = append(g.denials, call.lacking(actions)...)
		g.mutex.Unlock()
		return AllowOnly(actions...)(ctx, call, next)
	}
	interceptors := slices.Clip(append([]Interceptor{authorize}, more...))
	return g.serve(func(ctx context.Context, call Call) Response { return g.record(ctx, call, interceptors...) })
}

// TakeDenials returns the actions that restricted endpoints have refused since it was last called.
func (g *Gateway) TakeDenials() []string {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	denials := slices.Compact(slices.Sorted(slices.Values(g.denials)))
	g.denials = nil
	return denials
}

// checkedByELB returns the EC2 reads that ELB makes in the caller's name.
func (c Call) checkedByELB() []string {
	isIPv6 := func(target url.Values) bool { return strings.Contains(target.Get("Id"), ":") }
	switch {
	case c.Is(ELBv2, "CreateLoadBalancer") && len(c.Strings("SecurityGroups.member")) > 0:
		return []string{"ec2:GetSecurityGroupsForVpc"}
	case c.Is(ELBv2, "RegisterTargets") && slices.ContainsFunc(c.Members("Targets.member"), isIPv6):
		return []string{"ec2:DescribeVpcPeeringConnections"}
	}
	return nil
}

func (c Call) lacking(allowed []string) []string {
	isAllowed := func(needed string) bool { return slices.Contains(allowed, needed) }
	return slices.DeleteFunc(append(c.permissions(), c.checkedByELB()...), isAllowed)
}
