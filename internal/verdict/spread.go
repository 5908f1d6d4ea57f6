package verdict

import (
	"fmt"

	"podchurn/internal/phrase"
	"podchurn/internal/result"
)

// Unevenness says which of the eligible nodes got no pods, and which far fewer than their share.
func Unevenness(s *result.Summary) (remarks []string) {
	// From a mean of eight pods per node, getting under a quarter of it is rarely chance.
	const (
		minShare = 8
		farFewer = 0.25
	)
	eligible := s.Environment.Nodes
	share := float64(s.Pods.Bound) / float64(max(len(eligible), 1))
	var idle, underused []string
	for i := range eligible {
		switch name := eligible[i].Name; {
		case s.Pods.Bound == 0:
		case s.Nodes[name] == nil || s.Nodes[name].Pods == 0:
			idle = append(idle, name)
		case share >= minShare && float64(s.Nodes[name].Pods) < farFewer*share:
			underused = append(underused, fmt.Sprintf("%s (%d)", name, s.Nodes[name].Pods))
		}
	}
	if len(idle) > 0 {
		const format = "%d of the %d eligible nodes got no pods, and went untested: %s"
		remarks = append(remarks, fmt.Sprintf(format, len(idle), len(eligible), phrase.Few(idle, 5)))
	}
	if len(underused) > 0 {
		const format = "%d of the %d eligible nodes got far fewer pods than their share of %.0f: %s"
		remarks = append(remarks, fmt.Sprintf(format, len(underused), len(eligible), share, phrase.Few(underused, 5)))
	}
	return remarks
}
