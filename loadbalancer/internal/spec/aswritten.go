package spec

import (
	"fmt"
	"strings"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/event"
)

// looseNames are the annotations in which the incumbent takes a slip of case or
// spacing for some other value.
var looseNames = []string{nameType, nameBackendProtocol, nameSSLPorts}

func (s source) asTheIncumbentReadsIt() *Spec {
	var loose []string
	for _, name := range looseNames {
		if value := s.service.Annotations[Prefix+name]; value != tidy(value) {
			loose = append(loose, fmt.Sprintf("%s: %s", name, quote(value)))
		}
	}
	if len(loose) == 0 {
		return nil
	}
	s.literal = true
	return s.parse().warning(fmt.Sprintf("the load balancer stays as it was made from %s, read to the letter; "+
		"to change it, write that in lower case without spaces", strings.Join(loose, ", ")))
}

func (s source) asLBCReadsIt() *Spec {
	if s.service.Annotations[Prefix+nameSSLPorts] != "*" {
		return nil
	}
	s.literal, s.starMeansNoPort = true, true
	return s.parse().warning("the AWS Load Balancer Controller took ssl-ports: * for no port; " +
		"to have TLS on all, remove the annotation")
}

func (s *Spec) warning(message string) *Spec {
	s.Warnings = append(s.Warnings, event.Warning{Reason: event.DoubtfulSetting, Message: message})
	return s
}

// loose returns the value of one of the looseNames.
func (p *parser) loose(name string) string {
	if p.literal {
		return p.written(name)
	}
	return tidy(p.written(name))
}
