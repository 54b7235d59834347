package securitygroup

import "math"

// A node's group admits a backend group on each port in use. Once it has little room left, ranges stand in for the
// ports that do not fit. A claim to a port is also one to the narrowest range that has it.

type portRange struct{ from, to int32 }

var (
	defaultNodePorts = portRange{30000, 32767}
	unprivileged     = portRange{blockSize, math.MaxUint16}
)

const blockSize = 1024

func (r portRange) has(port int32) bool { return r.from <= port && port <= r.to }

func blockOf(port int32) portRange {
	first := port / blockSize * blockSize
	return portRange{max(first, 1), first + blockSize - 1}
}

func widestRangeOf(port int32) portRange {
	if unprivileged.has(port) {
		return unprivileged
	}
	return blockOf(port)
}

func (r Rule) on(ports portRange) Rule { return Rule{r.Protocol, ports.from, ports.to, r.Source} }

func (r Rule) hasPorts() bool { return r.Protocol == tcp || r.Protocol == udp }

// isPortForGroup reports whether a range may stand in for the rule.
func (r Rule) isPortForGroup() bool { return r.hasPorts() && r.From == r.To && r.fromGroup() }

func (r Rule) isRange() bool { return r.hasPorts() && r.From < r.To }

// covers reports whether the rule admits all that one for a single port does.
func (r Rule) covers(port Rule) bool {
	return port.isPortForGroup() && r.Protocol == port.Protocol && r.Source == port.Source &&
		r.From <= port.From && port.To <= r.To
}

// WithoutPortsForGroups returns the rules that no range can stand in for.
func (r Rules) WithoutPortsForGroups() Rules {
	return r.Where(func(rule Rule, _ string) bool { return !rule.isPortForGroup() })
}

// fitted returns the missing rules as they fit in a group. Some room is left for load balancers of other kinds.
func (n NodeRules) fitted(missing, present Rules) Rules {
	fits := func(rules Rules, sixths int) bool {
		return n.RuleQuota == 0 || present.Union(rules).QuotaUse() <= n.RuleQuota*sixths/6
	}
	widened := func(rangeOf func(port int32) portRange) Rules {
		rules := missing.WithoutPortsForGroups()
		for port, description := range missing.Without(rules) {
			isCovered := present.contains(func(rule Rule, its string) bool {
				return its == description && rule.covers(port)
			})
			if !isCovered {
				rules[port.on(rangeOf(port.From))] = description
			}
		}
		return rules.Without(present)
	}
	if fits(missing, 4) {
		return missing
	}
	if blocks := widened(blockOf); fits(blocks, 5) {
		return blocks
	}
	return widened(widestRangeOf)
}

// standsIn returns the description of a wanted rule for which a range is the narrowest that the group has.
func standsIn(wide Rule, wanted Rules, group *Group) (description string, does bool) {
	if !wide.isRange() {
		return "", false
	}
	for port, description := range wanted {
		if !wide.covers(port) {
			continue
		}
		// A range of someone else's may go at any time.
		isNarrower := func(other Rule, its string) bool {
			return other == port ||
				(its == description && other.covers(port) && other.To-other.From < wide.To-wide.From)
		}
		if !group.ReliableRules().contains(isNarrower) {
			return description, true
		}
	}
	return "", false
}
