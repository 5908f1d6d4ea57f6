package runtimes

import (
	"regexp"
	"slices"
)

// PodNetwork is what a CRI runtime logs before it calls the CNI plugins.
type PodNetwork struct{ Sandbox, PodUID, NetNS string }

// crioPodNetwork matches ocicni's line, in CRI-O's text and JSON formats. It starts at the start of the line,
// since another message can quote a pod's own text.
var crioPodNetwork = regexp.MustCompile(`^(?:time="[^"]*" level=info msg=|\{"level":"info","msg":)"Got pod network (?:&|\\u0026)` +
	`\{Name:\S+ Namespace:\S+ ID:([0-9a-f]{64}) UID:([0-9a-f-]+) NetNS:(/\S+) `)

// LogsPodNetworks reports whether ParsePodNetwork knows a line of the CRI runtime with that daemon.
func LogsPodNetworks(daemon string) bool {
	return slices.ContainsFunc(profiles, func(p *Profile) bool {
		return p.podNetwork != nil && slices.Contains(p.layout.Daemons, daemon)
	})
}

// ParsePodNetwork reads a line of a CRI runtime's log.
func ParsePodNetwork(line string) (PodNetwork, bool) {
	for _, p := range profiles {
		if p.podNetwork == nil {
			continue
		}
		if match := p.podNetwork.FindStringSubmatch(line); match != nil {
			return PodNetwork{Sandbox: match[1], PodUID: match[2], NetNS: match[3]}, true
		}
	}
	return PodNetwork{}, false
}
