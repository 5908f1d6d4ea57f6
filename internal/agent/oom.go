package agent

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podchurn/internal/model"
)

// oomSummary matches the line that Linux logs for an OOM kill, from 4.19 on. It has the victim's cgroup, name and PID.
var oomSummary = regexp.MustCompile(`oom-kill:.*,task_memcg=(\S+),task=(.*),pid=(\d+),uid=\d+$`)

// oomLog is what the last census read of the kernel's OOM kills.
type oomLog struct {
	count string
	lines sets.Set[string]
}

// findOOMKills returns the sandboxes' processes that were killed since the last census, and whether the node can tell.
// It must come before that census's resources are replaced.
func (n *Node) findOOMKills(section []string, now time.Time) (killed []model.Resource, canTell bool) {
	if len(section) == 0 || section[0] == "" {
		return nil, false
	}
	count, lines := section[0], section[1:]
	if count == n.ooms.count {
		return nil, true
	}
	// The first reading has the kills from before the run.
	isFirst := n.ooms.count == ""
	for _, line := range lines {
		if victim, ok := n.victimOf(line, now); ok && !isFirst && !n.ooms.lines.Has(line) {
			killed = append(killed, victim)
		}
	}
	n.ooms = oomLog{count: count, lines: sets.New(lines...)}
	return killed, true
}

func (n *Node) victimOf(line string, now time.Time) (model.Resource, bool) {
	match := oomSummary.FindStringSubmatch(line)
	if match == nil {
		return model.Resource{}, false
	}
	cgroup, comm := match[1], match[2]
	known := patternOfComm(comm)
	if known == nil || known.kind == "" {
		return model.Resource{}, false
	}
	victim := model.Resource{Kind: known.kind, Path: comm}
	victim.PID, _ = strconv.Atoi(match[3])
	victim.Link, _ = n.links.resolve(cgroup, now)
	// A container may run a hypervisor of its own.
	if id := hexID.FindString(cgroup); id != "" && (victim.Sandbox == "" || !strings.HasPrefix(victim.Sandbox, id)) {
		return model.Resource{}, false
	}
	// A shim can be in the runtime's cgroup, which names no pod.
	for r := range n.held {
		if victim.Pod == "" && r.PID == victim.PID && r.Kind == victim.Kind {
			victim.Link = r.Link
		}
	}
	return victim, victim.Pod != ""
}
