package runtimes

import (
	"cmp"
	"regexp"
	"slices"
)

// logLevel matches a line's own level, which comes before any that it quotes from a shim.
var logLevel = regexp.MustCompile(`(?i)level"?[=:]"?(\w+)`)

var (
	errorLevel   = regexp.MustCompile(`(?i)^(err|fatal|crit|panic)`)
	warningLevel = regexp.MustCompile(`(?i)^warn`)
	namesFailure = regexp.MustCompile(`(?i)error=|fail`)
)

const routine = 2

// rank is lowest for the lines that are most likely to name a cause.
func rank(line string) int {
	level := ""
	if match := logLevel.FindStringSubmatch(line); match != nil {
		level = match[1]
	}
	isWarning := warningLevel.MatchString(level) && !Any.matches(line, func(p *Profile) *regexp.Regexp { return p.routineWarning })
	switch {
	case errorLevel.MatchString(level), isWarning && namesFailure.MatchString(line):
		return 0
	case isWarning:
		return 1
	default:
		return routine
	}
}

// IsRoutine reports whether a line is neither an error nor an unusual warning.
func IsRoutine(line string) bool { return rank(line) == routine }

// MostTelling keeps n lines of a log, in their order. It takes errors first and then warnings, the earliest of
// each, since a cause comes before its effects. Of the other lines it takes the latest.
func MostTelling(lines []string, n int) []string {
	type ranked struct{ rank, order, index int }
	all := make([]ranked, len(lines))
	for i, line := range lines {
		all[i] = ranked{rank: rank(line), order: i, index: i}
		if all[i].rank == routine {
			all[i].order = -i
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.order, b.order)) })
	kept := all[:min(n, len(all))]
	slices.SortFunc(kept, func(a, b ranked) int { return cmp.Compare(a.index, b.index) })
	var chosen []string
	for _, line := range kept {
		chosen = append(chosen, lines[line.index])
	}
	return chosen
}
