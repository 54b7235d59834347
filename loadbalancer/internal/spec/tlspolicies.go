package spec

import "strings"

// KnownTLSPolicies returns AWS's predefined ones for a kind of load balancer. AWS adds more from time to time.
func KnownTLSPolicies(kind Kind) (names []string) {
	known := "2016-08 2015-05 TLS-1-1-2017-01 TLS-1-2-2017-01"
	if kind == Classic {
		known += " 2015-03 2015-02 2014-10 2014-01 2011-08"
	} else {
		known += ` TLS-1-0-2015-04 TLS-1-2-Ext-2018-06
			FS-2018-06 FS-1-1-2019-08 FS-1-2-2019-08 FS-1-2-Res-2019-08 FS-1-2-Res-2020-10`
		for version := range strings.FieldsSeq("1-0 1-1 1-2 1-2-Res 1-2-Ext0 1-2-Ext1 1-2-Ext2 1-3") {
			for edition := range strings.FieldsSeq("2021-06 FIPS-2023-04 PQ-2025-09 FIPS-PQ-2025-09") {
				known += " TLS13-" + version + "-" + edition
			}
		}
	}
	for name := range strings.FieldsSeq(known) {
		names = append(names, "ELBSecurityPolicy-"+name)
	}
	return names
}
