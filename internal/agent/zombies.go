package agent

import (
	"regexp"
	"slices"
	"strings"
)

// maxCommLength is what the kernel keeps of a program's name.
const maxCommLength = 15

// defunct follows a zombie's name, as in ps.
const defunct = " <defunct>"

// withZombies adds the shims and hypervisors that have exited and have not been reaped. A zombie has no command
// line, so it has an owner only if a census saw it alive.
func (n *Node) withZombies(alive []*process, zombieLines []string) []*process {
	all := slices.Clone(alive)
	for _, line := range zombieLines {
		pid, _, stat := cutProcFile(line)
		started := startTime(stat)
		open := strings.Index(stat, "(") + 1
		comm := stat[open:max(strings.LastIndex(stat, ")"), open)]
		zombie := &process{pattern: patternOfComm(comm), pid: pid, started: started, args: []string{comm}, isNameless: true}
		if seen := n.processes[processID{pid: pid, started: started}]; seen != nil {
			*zombie = *seen
			zombie.args = slices.Clone(seen.args)
		}
		zombie.args[0] = strings.TrimSuffix(zombie.args[0], defunct) + defunct
		if zombie.pattern != nil && zombie.kind != "" {
			all = append(all, zombie)
		}
	}
	n.processes = map[processID]*process{}
	for _, p := range all {
		n.processes[p.id()] = p
	}
	return all
}

// patternOfComm also recognises a name that the kernel has cut short.
func patternOfComm(comm string) *pattern {
	if p := patternOfProgram(comm); p != nil || len(comm) < maxCommLength {
		return p
	}
	for i := range layout {
		for program := range strings.SplitSeq(layout[i].program, "|") {
			if prefix, _ := regexp.MustCompile(program).LiteralPrefix(); strings.HasPrefix(prefix, comm) {
				return &layout[i]
			}
		}
	}
	return nil
}
