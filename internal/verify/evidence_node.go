package verify

import (
	"cmp"
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// This file finds the evidence that a pod's node, and not its runtime, was the cause.

// recoveryTime is how long after a node or its runtime is back the pods' statuses may still show what happened.
const recoveryTime = time.Minute

// isRecent reports whether the symptom can be an after-effect of what happened at that time.
func isRecent(at time.Time, s *symptom) bool {
	return !at.IsZero() && s.at.Sub(at) < recoveryTime
}

// nodeDown uses the pod's NodeNotReady Event only where the node cannot be read, since no Event says that it is Ready again.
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

// nodeNotReady does not apply to a node that is NotReady because of its runtime.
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

// nodeRebooted applies for recoveryTime. For the pod's expectations it never expires, since they count
// restarts from the pod's start.
func nodeRebooted(s *symptom) facts.Evidence {
	p := s.pod
	if !wasRebooted(p) || !isRecent(p.RebootedAt, s) && s.rule.group != expectationRules {
		return facts.Evidence{}
	}
	return facts.Evidence{At: p.Host.RebootedSince, Text: "node " + p.Node + " has a new boot id"}
}

// isQueued reports whether the node is still working through what was queued earlier. A busy node works out of
// order, so being overtaken rules a queue out only if the other pods are handled promptly.
func isQueued(s *symptom, queue *facts.QueueStats, queuedAt time.Time) bool {
	isMoving := queue.LastDoneAt.After(s.since) && s.at.Sub(queue.LastDoneAt) < s.limit*2/3
	wasOvertaken := queue.NewestQueuedAt.After(queuedAt)
	return isMoving && (!wasOvertaken || queue.MeanWait > s.limit/2)
}

// nodeQueue does not count removals as progress for a start: the kubelet also removes the pods whose sandbox
// timed out. A delete does not cancel a start, so a deleted pod can be in either queue.
func nodeQueue(s *symptom) string {
	p := s.pod
	describe := func(verb string, queue *facts.QueueStats) string {
		return fmt.Sprintf("node %s %s another pod %.0fs before, and usually took %.0fs",
			p.Node, verb, s.at.Sub(queue.LastDoneAt).Seconds(), queue.MeanWait.Seconds())
	}
	switch {
	case p.IsDeleted() && isQueued(s, &p.Stats.Stops, p.Deletion.SeenAt):
		return describe("removed", &p.Stats.Stops)
	case !p.Has(model.Started) && isQueued(s, &p.Stats.Starts, p.BoundAt):
		return describe("started", &p.Stats.Starts)
	default:
		return ""
	}
}

// nodeStalled applies where nodeQueue would, if the node also starts no pods. A test pod then finds out why.
func nodeStalled(s *symptom) string {
	if !s.pod.Ran && s.pod.Stats.IsStalled() && nodeQueue(s) != "" {
		return s.pod.Stats.DescribeStall()
	}
	return ""
}

// nodeIsBehind applies where the pod's status may be stale: its node is keeping other pods waiting now, or has
// been slow, and this pod has not yet had that much extra time.
func nodeIsBehind(s *symptom) string {
	if s.limit == 0 {
		return ""
	}
	p := s.pod
	starts := p.Stats.Starts.MeanWait
	stops := p.Stats.Stops.MeanWait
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
