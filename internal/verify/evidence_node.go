package verify

import (
	"cmp"
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file finds the evidence that a pod's node, and not its runtime, was at fault.

// recoveryTime is how long after a node or its runtime is back the pods' statuses may still show what happened.
const recoveryTime = time.Minute

// isRecent reports whether the symptom can be an after-effect of what happened at that time.
func isRecent(at time.Time, s *symptom) bool {
	return !at.IsZero() && s.at.Sub(at) < recoveryTime
}

// nodeDown takes the pod's own Event only where the node cannot be read, since no Event says that it is back.
func nodeDown(s *symptom) facts.Evidence {
	n := s.pod.Host
	switch {
	case n.Down:
		return facts.Evidence{At: n.DownSince, Text: n.NotReady.Text}
	case !n.Watched && !s.pod.NodeLostAt.IsZero():
		return facts.Evidence{At: s.pod.NodeLostAt, Text: "an Event said that node " + n.Name + " is not ready"}
	default:
		return facts.Evidence{}
	}
}

// nodeNotReady explains nothing that the node itself blames on its runtime.
func nodeNotReady(s *symptom) facts.Evidence {
	n := s.pod.Host
	if n == nil || runtimeIsDown.MatchString(n.NotReady.Text) {
		return facts.Evidence{}
	}
	// While it is down its kubelet may be unable to report, so the first statuses after it count too.
	const firstStatuses = 15 * time.Second
	if !n.NotReady.At.IsZero() && s.at.Sub(n.NotReady.At) < firstStatuses {
		return facts.Evidence{At: n.DownSince, Text: n.NotReady.Text}
	}
	return nodeDown(s)
}

func wasRebooted(p *facts.Pod) bool { return !p.RebootedAt.IsZero() }

// nodeRebooted ends for all but the pod's expectations, which count restarts from its start.
func nodeRebooted(s *symptom) facts.Evidence {
	p := s.pod
	if !wasRebooted(p) || !isRecent(p.RebootedAt, s) && s.rule.group != expectationRules {
		return facts.Evidence{}
	}
	return facts.Evidence{At: p.Host.RebootedSince, Text: "node " + p.Node + " has a new boot id"}
}

// isQueued reports whether a service is still working through what asked before. A busy node serves out
// of order, so being overtaken counts against the node only if it serves the others promptly.
func isQueued(s *symptom, service *facts.QueueStats, asked time.Time) bool {
	isMoving := service.LastDoneAt.After(s.since) && s.at.Sub(service.LastDoneAt) < s.limit*2/3
	return isMoving && (!service.NewestQueuedAt.After(asked) || service.MeanWait > s.limit/2)
}

// nodeQueue takes no removal as progress for a start: the kubelet also removes the pods whose boot it
// has given up. A delete does not cancel a start, so a deleted pod can be in either queue.
func nodeQueue(s *symptom) string {
	p := s.pod
	describe := func(verb string, service *facts.QueueStats) string {
		return fmt.Sprintf("node %s %s another pod %.0fs before, and usually took %.0fs", p.Node, verb, s.at.Sub(service.LastDoneAt).Seconds(), service.MeanWait.Seconds())
	}
	if p.IsDeleted() && isQueued(s, &p.Stats.Stops, p.Deletion.SeenAt) {
		return describe("removed", &p.Stats.Stops)
	}
	return textIf(!p.Has(model.Started) && isQueued(s, &p.Stats.Starts, p.BoundAt), describe("started", &p.Stats.Starts))
}

// nodeStalled is for what would be a queue, but that the node starts nothing. A kept pod finds out why.
func nodeStalled(s *symptom) string {
	if lane := s.pod.Stats; !s.pod.Ran && lane.IsStalled() && nodeQueue(s) != "" {
		return lane.DescribeStall()
	}
	return ""
}

// nodeIsBehind holds where the node's statuses may be too stale to show what took this long: it is keeping
// other pods waiting now, or it has been slow and this pod has not had that time yet.
func nodeIsBehind(s *symptom) string {
	if s.limit == 0 {
		return ""
	}
	p := s.pod
	starts, stops := p.Stats.Starts.MeanWait, p.Stats.Stops.MeanWait
	hasBeenSlow := stops > s.limit/2 || starts > s.limit
	waited := s.at.Sub(cmp.Or(s.since, s.at))
	if hasBeenSlow && waited < s.limit+max(starts, stops) || keepsOthersWaiting(p, s.limit/2) {
		return "node " + p.Node + " was slow with other pods too"
	}
	return ""
}

func keepsOthersWaiting(p *facts.Pod, limit time.Duration) bool {
	now := p.Run.Now
	waiting := false
	p.Run.Each(func(other *facts.Pod) {
		switch {
		case other == p || other.Host != p.Host || other.Has(model.Abandoned) || other.Fault.MayHaveHit():
		case other.IsDeleted():
			waiting = waiting || now.Sub(other.Deletion.SeenAt) > other.Deletion.Grace+limit
		case other.Stage == model.Scheduled:
			waiting = waiting || now.Sub(other.BoundAt) > limit
		}
	})
	return waiting
}
