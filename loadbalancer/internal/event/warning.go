package event

import (
	"fmt"
	"strings"
)

// Warning is something that the Service's owner should hear of, as an
type Warning struct {
	Reason  Reason
	Message string
	// LeavesOpen says that clients get in whom the Service shuts out.
	LeavesOpen bool
}

// Warnings collects them.
type Warnings []Warning

// Add warns of the named things, if there are any. The format has one %s, for them.
func (w *Warnings) Add(reason Reason, names []string, format string) {
	if len(names) > 0 {
		*w = append(*w, Warning{Reason: reason, Message: fmt.Sprintf(format, Some(names))})
	}
}

// Some keeps a message short however many things it is about.
func Some(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Ports names some in a message.
func Ports(ports []int32) string {
	numbers := strings.Fields(strings.Trim(fmt.Sprint(ports), "[]"))
	if len(ports) == 1 {
		return "port " + numbers[0]
	}
	return "ports " + Some(numbers)
}
