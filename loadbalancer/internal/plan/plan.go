// Package plan holds the steps that take AWS from what is to what should be. Steps are data: package apply runs them.
package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Action is what a step does to its resource.
type Action string

// The actions.
const (
	Create     Action = "create"
	Update     Action = "update"
	Delete     Action = "delete"
	Register   Action = "register"
	Deregister Action = "deregister"
	Authorize  Action = "authorize"
	Revoke     Action = "revoke"
	Adopt      Action = "adopt"
)

// Importance says how a step's failure is reported. It has no say in which steps run.
type Importance int

const (
	// Essential steps fail the sync.
	Essential Importance = iota
	// Optional steps change settings that the Service can live without. A denial is only a warning.
	Optional
	// Cleanup steps remove what is unused. The Service works meanwhile, so they are tried again quietly.
	Cleanup
)

// Operation is a Call of some type.
type Operation interface{ isOperation() }

// Call is what to send to AWS. Input is the SDK's own where one call does the job. A resource that an
// earlier step will create is given by name in place of its ID or ARN.
type Call[Input any] struct{ Input Input }

func (Call[Input]) isOperation() {}

// Send returns the operation for an input.
func Send[Input any](input Input) Operation { return Call[Input]{input} }

// Step is one change to one resource.
type Step struct {
	Action   Action
	Resource string
	Changes  Changes
	// Interrupts says that traffic is cut or may be.
	Interrupts bool
	Importance Importance
	Operation  Operation

	// Requires are the steps that make this one safe. It runs only if they all succeeded.
	Requires Plan
	// Awaits is like Requires, but a refusal that retries will not lift (IAM or a quota) lets this step run too.
	Awaits Plan
}

func (s *Step) String() string { return string(s.Action) + " " + s.Resource }

// Plan is steps in order. A step comes after those that it requires.
type Plan []*Step

// Unknown is a requirement that no plan meets, for when it cannot be read whether a step is safe.
func Unknown() Plan { return Plan{{}} }

// IfChanged returns the step that updates a resource, if there is anything to change.
func IfChanged[Input any](resource string, changes Changes, input Input) Plan {
	if len(changes) == 0 {
		return nil
	}
	return Plan{{Action: Update, Resource: resource, Changes: changes, Operation: Send(input)}}
}

// Requiring makes each step require the others.
func (p Plan) Requiring(others ...Plan) Plan {
	for _, step := range p {
		step.Requires = append(step.Requires, slices.Concat(others...)...)
	}
	return p
}

// Chained makes each step require the one before it.
func (p Plan) Chained() Plan {
	for i := 1; i < len(p); i++ {
		p[i].Requires = append(p[i].Requires, p[i-1])
	}
	return p
}

// Interrupting marks the steps as cutting traffic, if they do.
func (p Plan) Interrupting(interrupts bool) Plan {
	for _, step := range p {
		step.Interrupts = interrupts
	}
	return p
}

// As gives the steps an importance.
func (p Plan) As(importance Importance) Plan {
	for _, step := range p {
		step.Importance = importance
	}
	return p
}

// Has reports whether any step has the action.
func (p Plan) Has(action Action) bool {
	return slices.ContainsFunc(p, func(step *Step) bool { return step.Action == action })
}

// Feasible leaves out the steps that require one which the plan does not have before them.
func (p Plan) Feasible() Plan {
	var feasible Plan
	earlier := sets.New[*Step]()
	for _, step := range p {
		if earlier.HasAll(step.Requires...) && earlier.HasAll(step.Awaits...) {
			feasible = append(feasible, step)
			earlier.Insert(step)
		}
	}
	return feasible
}
