package subnets

import "slices"

// PairElasticIPs returns the listed addresses by zone. A zone keeps the one that it has, whichever place that has
// in the list: the incumbent paired them in no set order. Any other zone gets the one at its position if that is
// free, and else the first that is.
func PairElasticIPs(wanted Subnets, listed []string, current map[string]string) map[string]string {
	paired, free := map[string]string{}, slices.Clone(listed)
	give := func(subnet Subnet, address string) {
		if i := slices.Index(free, address); i >= 0 && paired[subnet.Zone] == "" {
			paired[subnet.Zone], free = address, slices.Delete(free, i, i+1)
		}
	}
	for _, subnet := range wanted {
		give(subnet, current[subnet.Zone])
	}
	for position, subnet := range wanted[:min(len(wanted), len(listed))] {
		give(subnet, listed[position])
	}
	for _, subnet := range wanted {
		if len(free) > 0 {
			give(subnet, free[0])
		}
	}
	return paired
}
