package record

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
)

const ordinalDigits = 4

// DefaultName returns that of one of a Service's load balancers. These names are stored in AWS: never change one.
// The ordinal is added to the last digits of the framework's name.
func DefaultName(service types.UID, ordinal Ordinal) string {
	name := cloudprovider.DefaultLoadBalancerName(&v1.Service{ObjectMeta: metav1.ObjectMeta{UID: service}})
	if ordinal == 0 {
		return name
	}
	stem, first := splitName(name)
	return fmt.Sprintf("%s%0*x", stem, ordinalDigits, first+ordinal)
}

// OrdinalOf undoes DefaultName, and reports whether the name is one of the Service's.
func OrdinalOf(service types.UID, name string) (Ordinal, bool) {
	_, first := splitName(DefaultName(service, 0))
	_, number := splitName(name)
	return number - first, DefaultName(service, number-first) == name
}

// NameStem starts the default name of each of the Service's load balancers.
func NameStem(service types.UID) string {
	stem, _ := splitName(DefaultName(service, 0))
	return stem
}

func splitName(name string) (stem string, number Ordinal) {
	cut := max(0, len(name)-ordinalDigits)
	parsed, _ := strconv.ParseUint(name[cut:], 16, 16) // A UID that is no UUID counts from 0.
	return name[:cut], Ordinal(parsed)
}

// Hostname returns the first in the Service's status, or "".
func Hostname(service *v1.Service) string {
	if len(service.Status.LoadBalancer.Ingress) == 0 {
		return ""
	}
	return service.Status.LoadBalancer.Ingress[0].Hostname
}

// nameIn returns the name of the load balancer behind a hostname: [internal-]NAME-ID.DOMAIN.
func nameIn(hostname string) string {
	label, _, _ := strings.Cut(strings.TrimPrefix(hostname, "internal-"), ".")
	if id := strings.LastIndex(label, "-"); id >= 0 {
		return label[:id]
	}
	return label
}

// Published returns the load balancer behind a hostname, and whether its name tells.
func (r Record) Published(hostname string) (Ordinal, bool) {
	name := nameIn(hostname)
	for _, ordinal := range r.Roles.All() {
		if strings.EqualFold(name, cmp.Or(r.Hints[ordinal].Name, DefaultName(r.ServiceUID, ordinal))) {
			return ordinal, true
		}
	}
	return OrdinalOf(r.ServiceUID, name)
}

// Current is Read, with the load balancer that the status publishes as the active one.
func Current(service *v1.Service) (Record, error) {
	r, err := Read(service)
	if published, known := r.Published(Hostname(service)); known {
		r = r.WithRoles(r.Roles.Activating(published))
	}
	return r, err
}
