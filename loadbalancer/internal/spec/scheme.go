package spec

import (
	"slices"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/cloudconfig"
	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
)

func (p *parser) readInternal() {
	value := p.written(nameInternal)
	p.Internal = value != "" && value != "false"
	if p.Internal && slices.Contains([]string{"false", "f", "0", "no", "off", ""}, tidy(value)) {
		p.warn(event.DoubtfulSetting,
			`annotation internal: %s means internal; only "false", in lower case, means public`, quote(value))
	}
}

func (p *parser) readScheme() {
	p.readInternal()
	if p.scheme == "" && p.written(nameInternal) == "" {
		p.Internal = p.Defaults.Internal
	}
	if p.scheme == "" || p.scheme == p.Scheme() {
		return
	}
	conflict := p.written(nameInternal) != ""
	p.Internal = p.scheme == Scheme(true) || p.Profile != cloudconfig.ProfileFull
	if conflict {
		p.warn(event.DoubtfulSetting, "annotations scheme and internal disagree, and are read as %s; remove one",
			p.Scheme())
	}
}

// readSchemeLikeLBC follows LBC: scheme beats internal, and with neither a new load balancer is internal.
func (p *parser) readSchemeLikeLBC() {
	internal := strings.TrimSpace(p.written(nameInternal))
	switch {
	case p.scheme != "":
		p.Internal = p.scheme == Scheme(true)
	case internal != "":
		var err error
		if p.Internal, err = boolean.parse(internal); err != nil {
			p.problem("annotation internal: %s: %v", quote(internal), err)
		}
	default:
		p.schemeUnsaid, p.Internal = true, p.live == nil || p.live.Internal
	}
}
