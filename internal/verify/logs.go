package verify

import (
	"slices"
	"time"

	"podchurn/internal/model"
)

// logTimeout is how long a finding waits for its lines of the runtime's log.
const logTimeout = 30 * time.Second

// logRequests holds the findings that wait for those lines from their node's agent.
type logRequests struct {
	waiting []awaitedLog
}

type awaitedLog struct {
	model.Finding
	askedAt time.Time
}

// publishWithLog documents a finding. If its node has an agent, it first waits for the runtime's log.
func (j *Judge) publishWithLog(f model.Finding) {
	node := j.facts.Node(f.Node)
	hasAgent := node != nil && node.Agent != nil
	if !hasAgent || f.UID == "" {
		j.listener.Documented(f)
		return
	}
	isAsked := slices.ContainsFunc(j.logs.waiting, func(other awaitedLog) bool { return other.UID == f.UID })
	j.logs.waiting = append(j.logs.waiting, awaitedLog{f, j.facts.Now})
	if !isAsked {
		j.listener.Requested(model.FetchLog, &model.PodState{UID: f.UID, Node: f.Node})
	}
}

// deliverLogs documents the findings whose log has come, or will not.
func (j *Judge) deliverLogs(o *model.Observation) {
	runIsOver := o.Kind == model.Ended || o.Kind == model.Interrupted
	j.logs.waiting = slices.DeleteFunc(j.logs.waiting, func(f awaitedLog) bool {
		if o.Kind == model.LogRead && o.Log.Pod == f.UID {
			f.Log = o.Log.Lines
			if len(f.Sandboxes) == 0 {
				f.Sandboxes = o.Log.Sandboxes
			}
		} else if !runIsOver && o.At.Sub(f.askedAt) < logTimeout {
			return false
		}
		j.listener.Documented(f.Finding)
		return true
	})
}
