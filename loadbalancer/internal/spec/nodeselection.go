package spec

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"
)

func (p *parser) readNodeLabels(value string) error {
	wanted, err := pairs[labels.Set]().parse(value)
	if err != nil {
		return err
	}
	for _, key := range awsapi.Tags(wanted).Keys() {
		operator, values := selection.Equals, []string{wanted[key]}
		if wanted[key] == "" {
			operator, values = selection.Exists, nil
		}
		requirement, err := labels.NewRequirement(key, operator, values)
		if err != nil {
			return fmt.Errorf("%s is no label; for != and sets use target-node-selector", quote(key+"="+wanted[key]))
		}
		p.requireOfNodes(*requirement)
	}
	return nil
}

// maxSelectorLength keeps one Service from making every filter run slow.
const maxSelectorLength = 4096

func (p *parser) readNodeSelector(value string) error {
	if len(value) > maxSelectorLength {
		return fmt.Errorf("longer than the limit of %d characters", maxSelectorLength)
	}
	requirements, err := labels.ParseToRequirements(value)
	if err != nil {
		return fmt.Errorf("not a label selector: %s", quote(err.Error()))
	}
	p.requireOfNodes(requirements...)
	return nil
}

func (p *parser) requireOfNodes(requirements ...labels.Requirement) {
	if p.Nodes.Selector == nil {
		p.Nodes.Selector = labels.NewSelector()
	}
	p.Nodes.Selector = p.Nodes.Selector.Add(requirements...)
}
