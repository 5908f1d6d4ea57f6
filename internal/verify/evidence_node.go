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
func isRecent(at time.Time, s *suspicion) bool {
	return !at.IsZero() && s.at.Sub(at) < recoveryTime
}

// nodeDown takes the pod's own Event only where the node cannot be read, since no Event says that it is back.
func nodeDown(s *suspicion) facts.Sign {
	n := s.pod.Host
	switch {
	case n.Down:
		return facts.Sign{At: n.DownSince, Text: n.NotReady.Text}
	case !n.Watched && !s.pod.NodeLostAt.IsZero():
		return facts.Sign{At: s.pod.NodeLostAt, Text: "an Event said that node " + n.Name + " is not ready"}
	default:
		return facts.Sign{}
	}
}

// nodeNotReady explains nothing that the node itself blames on its runtime.
func nodeNotReady(s *suspicion) facts.Sign {
	n := s.pod.Host
	if n == nil || runtimeIsDown.MatchString(n.NotReady.Text) {
		return facts.Sign{}
	}
	// While it is down its kubelet may be unable to report, so the first statuses after it count too.
	const firstStatuses = 15 * time.Second
	if !n.NotReady.At.IsZero() && s.at.Sub(n.NotReady.At) < firstStatuses {
		return facts.Sign{At: n.DownSince, Text: n.NotReady.Text}
	}
	return nodeDown(s)
}

func wasRebooted(p *facts.Pod) bool { return !p.RebootedAt.IsZero() }

// nodeRebooted ends for all but the pod's expectations, which count restarts from its start.
func nodeRebooted(s *suspicion) facts.Sign {
	p := s.pod
	if !wasRebooted(p) || !isRecent(p.RebootedAt, s) && s.rule.group != expectationRules {
		return facts.Sign{}
	}
	return facts.Sign{At: p.Host.RebootedSince, Text: "node " + p.Node + " has a new boot id"}
}

// isQueue reports whether a service is still working through what asked before. A busy node serves out
// of order, so being overtaken counts against the node only if it serves the others promptly.
func isQueue(s *suspicion, service *facts.Service, asked time.Time) bool {
	isMoving := service.LastServed.After(s.since) && s.at.Sub(service.LastServed) < s.limit*2/3
	return isMoving && (!service.LatestAsked.After(asked) || service.Wait > s.limit/2)
}

// nodeQueue takes no removal as progress for a start: the kubelet also removes the pods whose boot it
// has given up. A delete does not cancel a start, so a deleted pod can be in either queue.
func nodeQueue(s *suspicion) string {
	p := s.pod
	describe := func(verb string, service *facts.Service) string {
		return fmt.Sprintf("node %s %s another pod %.0fs before, and usually took %.0fs", p.Node, verb, s.at.Sub(service.LastServed).Seconds(), service.Wait.Seconds())
	}
	if p.IsDeleted() && isQueue(s, &p.Lane.Stops, p.Deletion.SeenAt) {
		return describe("removed", &p.Lane.Stops)
	}
	return when(!p.Has(model.Started) && isQueue(s, &p.Lane.Starts, p.BoundAt), describe("started", &p.Lane.Starts))
}

// nodeStalled is for what would be a queue, but that the node starts nothing. A kept pod finds out why.
func nodeStalled(s *suspicion) string {
	if lane := s.pod.Lane; !s.pod.Ran && lane.IsStalled() && nodeQueue(s) != "" {
		return lane.DescribeStall()
	}
	return ""
}

// nodeIsBehind holds where the node's statuses may be too stale to show what took this long: it is keeping
// other pods waiting now, or it has been slow and this pod has not had that time yet.
func nodeIsBehind(s *suspicion) string {
	if s.limit == 0 {
		return ""
	}
	p := s.pod
	starts, stops := p.Lane.Starts.Wait, p.Lane.Stops.Wait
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
