package verify

import (
	"slices"
	"time"

	"podchurn/internal/model"
)

// logTimeout is how long a finding waits for its lines of the runtime's log.
const logTimeout = 30 * time.Second

// logBook holds the findings that have asked their node's agent for those lines.
type logBook struct {
	waiting []awaitedLog
	// asked counts the findings by rule.
	asked map[string]int
}

type awaitedLog struct {
	model.Finding
	askedAt time.Time
}

// publish documents a finding, once it has its log where one can be had.
func (j *Judge) publish(f model.Finding) {
	if n := j.facts.Node(f.Node); n == nil || n.Survey == nil || f.UID == "" || j.logs.asked[f.Rule] >= EvidencePerRule {
		j.listener.Documented(f)
		return
	}
	isAsked := slices.ContainsFunc(j.logs.waiting, func(other awaitedLog) bool { return other.UID == f.UID })
	j.logs.waiting, j.logs.asked = append(j.logs.waiting, awaitedLog{f, j.facts.Now}), model.Counted(j.logs.asked, f.Rule, 1)
	if !isAsked {
		j.listener.Reached(model.LogDue, &model.PodState{UID: f.UID, Node: f.Node})
	}
}

// deliverLogs documents the findings whose log has come, or will not.
func (j *Judge) deliverLogs(o *model.Observation) {
	j.logs.waiting = slices.DeleteFunc(j.logs.waiting, func(f awaitedLog) bool {
		if o.Kind == model.LogRead && o.Log.Pod == f.UID {
			if f.Log = o.Log.Lines; len(f.Sandboxes) == 0 {
				f.Sandboxes = o.Log.Sandboxes
			}
		} else if o.Kind != model.Ended && o.Kind != model.Interrupted && o.At.Sub(f.askedAt) < logTimeout {
			return false
		}
		j.listener.Documented(f.Finding)
		return true
	})
}
