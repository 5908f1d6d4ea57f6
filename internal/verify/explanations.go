package verify

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// explanation is a cause, other than a fault of the runtime, that accounts for some candidates.
type explanation struct {
	name string
	// groups and rules are what it can explain.
	groups []group
	rules  []string
	// evidence returns what in the record shows the cause for this candidate, or "".
	evidence func(*suspicion) string
	// voids says that the pod has nothing more to show, once this explains a missed expectation.
	voids bool
	// problem, where set, makes the run inconclusive.
	problem model.Problem
}

var ofExpectations = []group{expectationRules}

// explanations is the only place that excuses anything. The first row that fits is the one.
var explanations = []explanation{
	{name: "image-or-config", rules: []string{"stuck-starting"}, evidence: cannotStart, problem: model.CannotStart},
	{name: "node-down", groups: []group{timeoutRules}, evidence: nodeIsDown, problem: model.NodeDown},
	{name: "node-queue", groups: []group{timeoutRules}, evidence: nodeHasQueue, problem: model.Overloaded},
	{
		name: "disruption", groups: []group{timeoutRules, exitRules, statusRules, expectationRules},
		rules: []string{"rejected-by-kubelet", "container-lost", "runtime-class-mismatch", "sandbox-trouble"}, evidence: disruption, voids: true,
	},
	{name: "rejection", groups: ofExpectations, rules: []string{"status-vanished"}, evidence: func(s *suspicion) string { return rejection(s.pod) }, voids: true},
	{name: "lost-container", groups: []group{exitRules, statusRules, expectationRules}, evidence: lostContainer, voids: true},
	{name: "interrupted-start", groups: ofExpectations, rules: []string{"unexpected-exit", "success-without-run"}, evidence: interruptedStart, voids: true},
	{name: "action-not-delivered", groups: ofExpectations, evidence: actionNotDelivered, voids: true},
	{name: "earlier-violation", groups: ofExpectations, evidence: func(s *suspicion) string { return s.verdicts.violation }, voids: true},
	{name: "watch-gap", groups: ofExpectations, rules: []string{"restart-count-decreased", "removed-before-terminal", "success-without-run"}, evidence: watchGap},
	{name: "node-behind", groups: ofExpectations, evidence: nodeIsBehind},
}

// cannotStart says why a pod has not started, if the runtime has done all that it was asked to.
func cannotStart(s *suspicion) (evidence string) {
	if mount := s.pod.Event("FailedMount", "FailedAttachVolume"); mount != nil {
		evidence = mount.Message
	}
	for i := range s.pod.Containers {
		if c := &s.pod.Containers[i]; c.KnowsExit() {
			continue
		} else if end := c.FindEnd(facts.FailedToStart); end != nil {
			evidence = cmp.Or(evidence, "its command does not start"+withMessage(end))
		} else if c.Role != facts.Regular && (c.IsRunning() || c.Past.Exit != nil && !c.Past.Succeeded) {
			evidence = cmp.Or(evidence, "its init containers did not finish")
		}
	}
	return cmp.Or(model.Blocker(s.pod.Last), evidence)
}

// when returns evidence if it holds.
func when(holds bool, evidence string) string {
	if holds {
		return evidence
	}
	return ""
}

func nodeIsDown(s *suspicion) string { return when(s.pod.Host.Down, s.pod.Node) }

// nodeHasQueue holds while a pod is only waiting its turn. A busy node serves out of order, so
// being overtaken counts against the node only if it serves the others promptly.
func nodeHasQueue(s *suspicion) string {
	p := s.pod
	isQueue := func(service *facts.Service, asked time.Time) bool {
		return service.LastServed.After(s.since) && (!service.LatestAsked.After(asked) || service.Wait > s.limit/2)
	}
	// A delete does not cancel a start, so a pod that has not started can be in either queue.
	return when(isQueue(&p.Host.Stops, facts.Later(p.BoundAt, p.Deletion.SeenAt)) || !p.Has(model.Started) && isQueue(&p.Host.Starts, p.BoundAt), p.Node)
}

// nodeIsBehind holds where the node's statuses may be too stale to show what took this long: it
// has been slow with other pods, or is keeping them waiting now.
func nodeIsBehind(s *suspicion) string {
	n, now := s.pod.Host, s.pod.Run.Now
	if s.limit == 0 {
		return ""
	}
	behind := n.Down || n.Stops.Wait > s.limit/2 || n.Starts.Wait > s.limit
	s.pod.Run.Each(func(other *facts.Pod) {
		switch {
		case other == s.pod || other.Host != n || other.Has(model.Abandoned):
		case other.IsDeleted():
			behind = behind || now.Sub(other.Deletion.SeenAt) > other.Deletion.Grace+s.limit/2
		case other.Stage == model.Scheduled:
			behind = behind || now.Sub(other.BoundAt) > s.limit/2
		}
	})
	return when(behind, "node "+s.pod.Node+" was slow with other pods too")
}

// disruption leaves the checks of a scenario that asks to be evicted in force.
func disruption(s *suspicion) string {
	return when(s.rule.Name != "check-failed" || disrupted(s.pod) != "", s.pod.Disruption)
}

func lostContainer(s *suspicion) string {
	if s.rule.group == expectationRules || s.rule.Name == "phase-regressed" {
		return when(s.pod.Any((*facts.Container).IsLost), "a container of the pod was lost")
	} else if s.container != nil {
		return containerLost(s.container)
	}
	return ""
}

var (
	cancelledCall = regexp.MustCompile(`(?i)cancell?ed|closed|closing|connection re(set|fused)|broken pipe|\bEOF\b`)
	// runtimeWentAway matches what gRPC tells the kubelet when the runtime dies during a call.
	runtimeWentAway = regexp.MustCompile(`error reading from server|transport is closing`)
)

// wasCutShort reports whether end is that of a start that a delete or a restart interrupted.
func wasCutShort(c *facts.Container, end *facts.End) bool {
	switch isDeleted := c.Pod.IsDeleted(); {
	case facts.FailedToStart(end):
		return isDeleted && end.ExitCode == signalBase || end.Reason == "StartError" && cancelledCall.MatchString(end.Message)
	case facts.RanAndEnded(end) || facts.IsUnknown(end):
		// Exit 2 is the signal reaching runc's own init, a Go program, before it became the workload.
		return end.ExitCode == 2 && !isOwnCode(c, 2) && isDeleted && end.Reason == "Error" && end.Message == ""
	}
	return facts.IsForgotten(end) || isOwnCode(c, end.ExitCode) && startWasForgotten(c, end)
}

// startWasForgotten reports whether end is a real exit that lacks only its start time. A runtime
// that never ran the container can show the same, so it takes the Event of the broken call too.
func startWasForgotten(c *facts.Container, end *facts.End) bool {
	return !facts.RanAndEnded(end) && end.FinishedAt.Unix() > 0 &&
		slices.ContainsFunc(c.Pod.Events, func(e model.Event) bool { return e.Reason == "Failed" && runtimeWentAway.MatchString(e.Message) })
}

func interruptedStart(s *suspicion) string {
	if s.rule.group == expectationRules {
		return when(slices.Contains(s.pod.Rules, "start-interrupted"), "a start was cut short")
	} else if s.end != nil && (wasCutShort(s.container, s.end) || s.end.ExitCode == 0 && startWasForgotten(s.container, s.end)) {
		return facts.DescribeExit(s.end) + withMessage(s.end)
	}
	return ""
}

func actionNotDelivered(s *suspicion) string {
	return cmp.Or(s.pod.Actions.Failure, &model.Failure{}).Message
}

// watchGap holds where a patchy or late view can hide a new sandbox, a shortened grace period,
// an exit, or the whole of a shutdown.
func watchGap(s *suspicion) string {
	p := s.pod
	if s.rule.group == expectationRules {
		return when(s.limit > 0 && p.Deletion.Done && (p.PartlyObserved || p.Delayed), "the watch was out during the pod's life")
	}
	return when(p.PartlyObserved && (s.rule.Name != "success-without-run" || facts.IsUnknown(s.end)), "the pod changed during a gap in the watch")
}
