package cloudconfig

import (
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// TargetGroupBindings is the section of that name.
type TargetGroupBindings struct {
	Enabled bool
	// TrustedNamespaces may use a target group without its tag, in a binding or a weighted listener.
	TrustedNamespaces []string
	Roles             []NamespaceRole
}

// NamespaceRole is an IAM role that one namespace's bindings may assume.
type NamespaceRole struct{ Namespace, ARN string }

func (b bindingsSection) applyTo(bindings *TargetGroupBindings, in section) {
	setToggle(in, "Enabled", b.Enabled, &bindings.Enabled)
	bindings.TrustedNamespaces = list(in, "TrustedNamespace", commaSeparated(b.TrustedNamespace), namespaceName)
	// A role's name may hold a comma.
	bindings.Roles = list(in, "Role", b.Role, namespaceRole)
}

func namespaceRole(text string) (NamespaceRole, error) {
	namespace, role, _ := strings.Cut(text, "=")
	namespace, err := namespaceName(strings.TrimSpace(namespace))
	role = strings.TrimSpace(role)
	if parsed, notARN := arn.Parse(role); err != nil || notARN != nil || !strings.HasPrefix(parsed.Resource, "role/") {
		return NamespaceRole{}, errors.New("must be NAMESPACE=ARN, as in shop=arn:aws:iam::123456789012:role/shop")
	}
	return NamespaceRole{namespace, role}, nil
}
