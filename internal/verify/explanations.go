package verify

import (
	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// explanation is a cause, other than a defect of the runtime, that accounts for some candidates.
type explanation struct {
	name string
	// groups and rules are what it can explain.
	groups []group
	rules  []string
	// evidence returns what in the record shows the cause, with the time at which that began. It has no text if nothing does.
	evidence func(*suspicion) facts.Sign
	// late says that the evidence can arrive after the symptom: on another watch, or from another pod.
	late bool
	// pending reports whether late evidence is still worth waiting for, beyond facts.WatchSkew.
	pending func(*suspicion) bool
	// holdsDrain says that the end of the load waits for that too.
	holdsDrain bool
	// input is the watch that the evidence comes on, if that is not the pods'. mayApply, where set, says
	// whether the symptom is one that such evidence would explain.
	input    model.Watch
	mayApply func(*suspicion) bool
	// masks reports whether it would excuse the pod's symptoms, so that a pod with none is not clean either.
	masks func(*facts.Pod) bool

	// unbounded excuses are podchurn's own doing, what Kubernetes allows, or the consequence of another symptom.
	// Too many of the rest make a run inconclusive, and so does any that has a problem.
	unbounded bool
	problem   model.Problem
	// unobserved says that the cause is a missing input.
	unobserved bool
	// provisional says that the cause only makes a pod late, so that it is judged again later.
	provisional bool
	// warning, where set, names the warning that the candidate becomes.
	warning func(*suspicion) string
	// voids says that the pod has nothing more to show, once this would explain a missed expectation.
	voids bool
}

func (e *explanation) outcome() model.RuleOutcome {
	switch {
	case e.unobserved:
		return model.Unobserved
	case e.unbounded:
		return model.Exempt
	default:
		return model.Excused
	}
}

var (
	timeouts     = []group{timeoutRules}
	expectations = []group{expectationRules}
	// An eviction or a reboot can kill containers and leave a stale status. It never makes a runtime
	// report a bare signal number or a false success.
	disruptionGroups = []group{statusRules, expectationRules}
	disruptionRules  = []string{"unexpected-exit", "grace-ignored", "container-lost", "rejected-by-kubelet", "sandbox-trouble"}
	// A dead sandbox ends its containers or its start, and the kubelet may replace it.
	sandboxDeathRules = []string{"unexpected-exit", "grace-ignored", "container-lost", "sandbox-trouble", "phase-regressed", "stuck-starting"}
	unexpectedExits   = []string{"unexpected-exit"}
	failedStarts      = []string{"unexpected-exit", "stuck-starting"}
)

// explanations is the only place that excuses anything. The first row that fits is the one.
var explanations = []explanation{
	// What podchurn did itself.
	{
		name: "injected-fault", groups: expectations, rules: sandboxDeathRules, evidence: injectedFault, unbounded: true,
		late: true, pending: faultIsUnderWay, holdsDrain: true, masks: wasHit,
	},
	{name: "unconfirmed-fault", groups: expectations, rules: sandboxDeathRules, evidence: unconfirmedFault, late: true},

	// Timeouts.
	{
		name: "slow-pull", groups: timeouts, evidence: standing(slowPull), problem: model.SlowPull,
		late: true, input: model.EventWatch, mayApply: hasNotStarted,
	},
	{
		name: "image-or-config", rules: []string{"stuck-starting", "restart-mismatch"}, evidence: standing(imageOrConfig),
		late: true, problem: model.CannotStart,
	},
	{
		name: "node-down", groups: timeouts, evidence: nodeDown, problem: model.NodeDown, warning: warn("disrupted"),
		late: true, input: model.NodeWatch,
	},
	{name: "node-stalled", rules: []string{"stuck-terminating"}, evidence: standing(nodeStalled), problem: model.NodeStalled},
	{name: "node-queue", groups: timeouts, evidence: standing(nodeQueue), problem: model.Overloaded},

	// What the cluster did to the pod.
	{
		name: "expected-eviction", groups: []group{statusRules}, rules: disruptionRules, evidence: standing(expectedEviction),
		masks: wasEvictedAsExpected, unbounded: true,
	},
	{name: "disruption", groups: disruptionGroups, rules: disruptionRules, evidence: standing(disruption), masks: wasDisrupted, voids: true},
	{
		name: "node-rebooted", groups: disruptionGroups, rules: disruptionRules, evidence: nodeRebooted, voids: true,
		late: true, input: model.NodeWatch, masks: wasRebooted,
	},
	{name: "rejection", groups: expectations, rules: []string{"status-vanished"}, evidence: standing(rejected), unbounded: true, voids: true},
	{name: "lost-container", groups: []group{exitRules, statusRules, expectationRules}, evidence: standing(lostContainer), voids: true},

	// Exits.
	{name: "own-delete", rules: unexpectedExits, evidence: standing(ownDelete), unbounded: true, warning: warn("start-interrupted")},
	{name: "kubelet-restart", rules: unexpectedExits, evidence: kubeletRestart, late: true, warning: warn("start-interrupted")},
	{
		name: "runtime-restart", rules: []string{"unexpected-exit", "success-without-run"}, evidence: runtimeRestart, warning: lostOrInterrupted,
		late: true, pending: censusIsBehind, holdsDrain: true, input: model.EventWatch, mayApply: hasMarksOfRestart,
	},
	{
		name: "stop-cut-off", rules: []string{"grace-ignored", "check-failed", "readiness-mismatch"}, evidence: standing(stopCutOff),
		late: true, pending: runtimeWasJustLost, input: model.EventWatch, mayApply: isAboutStop,
	},
	{
		name: "daemon-restart", rules: []string{"check-failed", "readiness-mismatch"}, evidence: daemonRestart,
		late: true, pending: censusIsBehind, holdsDrain: true,
	},
	{
		name: "failed-probe", rules: unexpectedExits, evidence: standing(failedProbe), unbounded: true,
		late: true, pending: eventsAreBehind, input: model.EventWatch, mayApply: mayBeProbeKill,
	},
	{name: EventsNotWatched, rules: unexpectedExits, evidence: standing(probeUnchecked), late: true, unbounded: true, unobserved: true},
	{
		name: "control-pods", rules: []string{"raw-signal-exit"}, evidence: standing(honestControls), unbounded: true,
		late: true, pending: controlsAreComing,
	},
	{
		name: "own-exit-code", rules: []string{"raw-signal-exit", "false-success", "unexpected-exit"}, evidence: standing(ownExitCode),
		late: true, pending: ownExitIsUnseen,
	},
	{name: "too-few-controls", rules: []string{"raw-signal-exit"}, evidence: standing(tooFewControls), late: true, problem: model.UnprovenExit},
	{name: "bad-command", rules: failedStarts, evidence: standing(badCommand), late: true, pending: specIsUnproven, problem: model.CannotStart},
	{
		name: "never-started", rules: failedStarts, evidence: standing(neverStarted), problem: model.NeverStarted,
		late: true, pending: specIsUnproven,
	},

	// Expectations.
	{name: "never-ends", rules: []string{"check-failed"}, evidence: standing(neverEnded), problem: model.NeverEnds},
	{name: "wrong-exit", groups: expectations, evidence: standing(wrongExit), unbounded: true},
	{name: "action-not-delivered", groups: expectations, evidence: standing(actionNotDelivered), voids: true},
	{
		name: "slow-guest", rules: []string{"check-failed"}, evidence: standing(slowGuest), voids: true,
		late: true, input: model.EventWatch, mayApply: guestSpeedIsUnknown,
	},
	{
		name: "watch-gap", groups: expectations, rules: []string{"restart-count-decreased", "removed-before-terminal", "success-without-run"},
		evidence: standing(watchGap), unobserved: true,
	},
	{
		name: "node-not-ready", groups: disruptionGroups, rules: unexpectedExits, evidence: nodeNotReady, warning: warn("disrupted"),
		late: true, input: model.NodeWatch,
	},
	{
		name: "readiness-reset", rules: []string{"background-down"}, evidence: standing(readinessReset),
		late: true, pending: mayBeReset,
	},
	{name: "node-behind", groups: expectations, rules: []string{"death-unreported"}, evidence: standing(nodeIsBehind), provisional: true},
}

// inputMissing takes the place of a row above whose evidence a watch may have lost.
var inputMissing = explanation{name: "input-missing", problem: model.InputMissing, unobserved: true}

// EventsNotWatched is the explanation of a kill that could not be checked.
const EventsNotWatched = "events-not-watched"

// Explanations lists the names of all explanations.
func Explanations() (names []string) {
	for i := range explanations {
		names = append(names, explanations[i].name)
	}
	return append(names, inputMissing.name)
}

// standing is for evidence with no start of its own: it is about the symptom itself, or about the pod's program.
func standing(evidence func(*suspicion) string) func(*suspicion) facts.Sign {
	return func(s *suspicion) facts.Sign { return facts.Sign{Text: evidence(s)} }
}

func warn(rule string) func(*suspicion) string { return func(*suspicion) string { return rule } }

// when returns evidence if it holds.
func when(holds bool, evidence string) string {
	if holds {
		return evidence
	}
	return ""
}
