package verify

import "podchurn/internal/model"

// explanation is a cause, other than a fault of the runtime, that accounts for some candidates.
type explanation struct {
	name string
	// groups and rules are what it can explain.
	groups []group
	rules  []string
	// evidence returns what in the record shows the cause, for this candidate's pod or node and at its time, or "".
	evidence func(*suspicion) string
	// late says that the evidence can come on another watch, or from another pod, after the symptom. Other
	// evidence that comes later came after what was already wrong.
	late bool
	// pending reports whether late evidence is still worth waiting for, beyond facts.WatchSkew.
	pending func(*suspicion) bool
	// holdsDrain says that the end of the load waits for that too.
	holdsDrain bool

	// unbounded excuses are podchurn's own doing, what Kubernetes allows, or the echo of another symptom.
	// Too many of the rest make a run inconclusive, and so does any that has a problem.
	unbounded bool
	problem   model.Problem
	// warning, where set, names the warning that the candidate becomes.
	warning func(*suspicion) string
	// voids says that the pod has nothing more to show, once this would explain a missed expectation.
	voids bool
}

var (
	ofTimeouts     = []group{timeoutRules}
	ofExpectations = []group{expectationRules}
	// What befalls a pod can end its containers and garble its status. It never makes a runtime report a
	// bare signal number or a false success.
	ofUpheavals = []group{statusRules, expectationRules}
	suddenEnds  = []string{"unexpected-exit", "grace-ignored", "container-lost", "rejected-by-kubelet", "sandbox-trouble"}
	ofExit      = []string{"unexpected-exit"}
	// A dead sandbox ends its containers, and the kubelet may replace it.
	ofDeaths = []string{"unexpected-exit", "grace-ignored", "container-lost", "sandbox-trouble", "phase-regressed"}
)

// explanations is the only place that excuses anything. The first row that fits is the one.
var explanations = []explanation{
	{name: "slow-pull", groups: ofTimeouts, evidence: slowPull, late: true, problem: model.SlowPull},
	{name: "image-or-config", rules: []string{"stuck-starting", "restart-mismatch"}, evidence: imageOrConfig, late: true, problem: model.CannotStart},
	{name: "node-down", groups: ofTimeouts, evidence: nodeDown, late: true, problem: model.NodeDown, warning: warn("disrupted")},
	{name: "node-stalled", rules: []string{"stuck-terminating"}, evidence: nodeStalled, problem: model.NodeStalled},
	{name: "node-queue", groups: ofTimeouts, evidence: nodeQueue, problem: model.Overloaded},

	{name: "injected-fault", groups: ofExpectations, rules: ofDeaths, evidence: injectedFault, late: true, pending: faultIsUnderWay, holdsDrain: true, unbounded: true},
	{name: "unconfirmed-fault", groups: ofExpectations, rules: ofDeaths, evidence: unconfirmedFault, late: true},

	{name: "expected-eviction", groups: []group{statusRules}, rules: suddenEnds, evidence: expectedEviction, unbounded: true},
	{name: "disruption", groups: ofUpheavals, rules: suddenEnds, evidence: disruption, voids: true},
	{name: "node-rebooted", groups: ofUpheavals, rules: suddenEnds, evidence: nodeRebooted, late: true, voids: true},
	{name: "rejection", groups: ofExpectations, rules: []string{"status-vanished"}, evidence: rejected, unbounded: true, voids: true},
	{name: "lost-container", groups: []group{exitRules, statusRules, expectationRules}, evidence: lostContainer, voids: true},

	{name: "own-delete", rules: ofExit, evidence: ownDelete, unbounded: true, warning: warn("start-interrupted")},
	{name: "kubelet-restart", rules: ofExit, evidence: kubeletRestart, late: true, warning: warn("start-interrupted")},
	{name: "runtime-restart", rules: []string{"unexpected-exit", "success-without-run"}, evidence: runtimeRestart, late: true, pending: censusIsBehind, holdsDrain: true, warning: lostOrInterrupted},
	{name: "stop-cut-off", rules: []string{"grace-ignored", "check-failed", "readiness-mismatch"}, evidence: stopCutOff, late: true, pending: runtimeWasJustLost},
	{name: "daemon-restart", rules: []string{"check-failed", "readiness-mismatch"}, evidence: daemonRestart, late: true, pending: censusIsBehind, holdsDrain: true},
	{name: "failed-probe", rules: ofExit, evidence: failedProbe, late: true, pending: eventsAreBehind, unbounded: true},
	{name: EventsNotWatched, rules: ofExit, evidence: probeUnchecked, late: true, unbounded: true},
	{name: "control-pods", rules: []string{"raw-signal-exit"}, evidence: honestControls, late: true, pending: controlsAreComing, unbounded: true},
	{name: "own-exit-code", rules: []string{"raw-signal-exit", "false-success", "unexpected-exit"}, evidence: ownExitCode, late: true, pending: ownExitIsUnseen},
	{name: "too-few-controls", rules: []string{"raw-signal-exit"}, evidence: tooFewControls, late: true, problem: model.UnprovenExit},
	{name: "bad-command", rules: []string{"unexpected-exit", "stuck-starting"}, evidence: badCommand, late: true, pending: specIsUnproven, problem: model.CannotStart},
	{name: "never-started", rules: []string{"unexpected-exit", "stuck-starting"}, evidence: neverStarted, late: true, pending: specIsUnproven, problem: model.NeverStarted},
	{name: "never-ends", rules: []string{"check-failed"}, evidence: neverEnded, problem: model.NeverEnds},

	{name: "wrong-exit", groups: ofExpectations, evidence: wrongExit, unbounded: true},
	{name: "action-not-delivered", groups: ofExpectations, evidence: actionNotDelivered, voids: true},
	{name: "watch-gap", groups: ofExpectations, rules: []string{"restart-count-decreased", "removed-before-terminal", "success-without-run"}, evidence: watchGap},
	{name: "node-not-ready", groups: ofUpheavals, rules: []string{"unexpected-exit"}, evidence: nodeNotReady, late: true, warning: warn("disrupted")},
	{name: "readiness-reset", rules: []string{"background-down"}, evidence: readinessReset, late: true, pending: mayBeReset},
	{name: "node-behind", groups: ofExpectations, rules: []string{"death-unreported"}, evidence: nodeIsBehind},
}

// EventsNotWatched is the explanation of a kill that could not be checked.
const EventsNotWatched = "events-not-watched"

// Explanations lists the names of all explanations.
func Explanations() (names []string) {
	for i := range explanations {
		names = append(names, explanations[i].name)
	}
	return names
}

func warn(rule string) func(*suspicion) string { return func(*suspicion) string { return rule } }

// when returns evidence if it holds.
func when(holds bool, evidence string) string {
	if holds {
		return evidence
	}
	return ""
}
