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

// covers reports whether a sign came during the recoveryTime before a symptom, or too soon after it to tell.
func covers(sign time.Time, s *suspicion) bool {
	return !sign.IsZero() && s.at.Sub(sign) < recoveryTime && sign.Sub(s.at) <= facts.WatchSkew
}

// nodeDown takes the pod's own Event only where the node cannot be read, since no Event says that it is back.
func nodeDown(s *suspicion) string {
	n := s.pod.Host
	return cmp.Or(when(n.Down, n.NotReady.Text), when(!n.Watched && !s.pod.NodeLostAt.IsZero(), "an Event said that node "+n.Name+" is not ready"))
}

// nodeNotReady explains nothing that the node itself blames on its runtime.
func nodeNotReady(s *suspicion) string {
	n := s.pod.Host
	if n == nil || runtimeIsDown.MatchString(n.NotReady.Text) {
		return ""
	}
	// While it is down its kubelet may be unable to report, so the first statuses after it count too.
	const firstStatuses = 15 * time.Second
	isRecent := !n.NotReady.At.IsZero() && s.at.Sub(n.NotReady.At) < firstStatuses
	return cmp.Or(when(n.Down || isRecent, n.NotReady.Text), when(!n.Watched && !s.pod.NodeLostAt.IsZero(), nodeDown(s)))
}

// nodeRebooted ends for all but the pod's expectations, which count restarts from its start.
func nodeRebooted(s *suspicion) string {
	at := s.pod.RebootedAt
	if at.IsZero() || !covers(at, s) && s.rule.group != expectationRules {
		return ""
	}
	return "node " + s.pod.Node + " has a new boot id"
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

// nodeIsBehind holds where the node's statuses may be too stale to show what took this long: it
// has been slow with other pods, or is keeping them waiting now.
func nodeIsBehind(s *suspicion) string {
	n, now := s.pod.Host, s.pod.Run.Now
	if s.limit == 0 {
		return ""
	}
	behind := s.pod.Lane.Stops.Wait > s.limit/2 || s.pod.Lane.Starts.Wait > s.limit
	s.pod.Run.Each(func(other *facts.Pod) {
		switch {
		case other == s.pod || other.Host != n || other.Has(model.Abandoned) || other.Fault.MayHaveHit():
		case other.IsDeleted():
			behind = behind || now.Sub(other.Deletion.SeenAt) > other.Deletion.Grace+s.limit/2
		case other.Stage == model.Scheduled:
			behind = behind || now.Sub(other.BoundAt) > s.limit/2
		}
	})
	return when(behind, "node "+s.pod.Node+" was slow with other pods too")
}
