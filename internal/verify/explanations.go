package verify

import (
	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// explanation is a cause, other than a defect of the runtime, that accounts for some symptoms.
type explanation struct {
	name string
	// groups and rules are what it can explain.
	groups []group
	rules  []string
	// evidence returns the observation that shows the cause, and when the cause began. Its Text is empty if there is none.
	evidence func(*symptom) facts.Evidence
	// mayArriveLate is true if the evidence can arrive after the symptom: on another watch, or from another pod.
	mayArriveLate bool
	// pending reports whether late evidence is still worth waiting for, beyond facts.WatchSkew.
	pending func(*symptom) bool
	// delaysDrain makes the drain wait for pending evidence too.
	delaysDrain bool
	// input is the watch that delivers the evidence, if that is not the pod watch.
	input model.Watch
	// mayApply, where set, reports whether the symptom is one that evidence from input would explain.
	mayApply func(*symptom) bool
	// masks reports whether it would excuse the pod's symptoms, so that a pod with none is not clean either.
	masks func(*facts.Pod) bool

	// exempt excuses count towards no bound: the cause is podchurn itself, behaviour that Kubernetes allows, or
	// another symptom. Too many of the other excuses make a run inconclusive.
	exempt bool
	// followsRestart is true if a restart of the runtime or the kubelet can be behind the cause. After one that podchurn
	// planned, restartEcho takes its place.
	followsRestart bool
	// problem, where set, makes the run inconclusive with a single excuse.
	problem model.Problem
	// unobserved is true if the cause is a missing input.
	unobserved bool
	// provisional is true if the cause only delays a pod, which is then judged again later.
	provisional bool
	// warning, where set, names the warning that the symptom becomes.
	warning func(*symptom) string
	// invalidatesPod ends the wait for a pod as soon as this would explain a missed expectation.
	invalidatesPod bool
}

func (e *explanation) outcome() model.RuleOutcome {
	switch {
	case e.unobserved:
		return model.Unobserved
	case e.exempt:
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

// explanations is the only place that excuses anything. The first row that has evidence applies.
var explanations = []explanation{
	// What podchurn did itself.
	{
		name:          "injected-fault",
		groups:        expectations,
		rules:         sandboxDeathRules,
		evidence:      injectedFault,
		exempt:        true,
		mayArriveLate: true,
		pending:       faultInProgress,
		delaysDrain:   true,
		masks:         wasHit,
	},
	{
		name:          "unconfirmed-fault",
		groups:        expectations,
		rules:         sandboxDeathRules,
		evidence:      unconfirmedFault,
		mayArriveLate: true,
	},

	{
		name:     restartEcho.name,
		rules:    []string{"sandbox-trouble", "container-lost", "probe-errors", "action-flaky"},
		evidence: plannedRestart,
		exempt:   true,
	},

	// Timeouts.
	{
		name:          "slow-pull",
		groups:        timeouts,
		evidence:      undated(slowPull),
		problem:       model.SlowPull,
		mayArriveLate: true,
		input:         model.EventWatch,
		mayApply:      hasNotStarted,
	},
	{
		name:          "image-or-config",
		rules:         []string{"stuck-starting", "restart-mismatch"},
		evidence:      undated(imageOrConfig),
		mayArriveLate: true,
		problem:       model.CannotStart,
	},
	{
		name:          "node-down",
		groups:        timeouts,
		evidence:      nodeDown,
		problem:       model.NodeDown,
		warning:       warn("disrupted"),
		mayArriveLate: true,
		input:         model.NodeWatch,
	},
	{
		name:     "node-stalled",
		rules:    []string{"stuck-terminating"},
		evidence: undated(nodeStalled),
		problem:  model.NodeStalled,
	},
	{
		name:     "node-queue",
		groups:   timeouts,
		evidence: undated(nodeQueue),
		problem:  model.Overloaded,
	},

	// What the cluster did to the pod.
	{
		name:     "expected-eviction",
		groups:   []group{statusRules},
		rules:    disruptionRules,
		evidence: undated(expectedEviction),
		masks:    wasEvictedAsExpected,
		exempt:   true,
	},
	{
		name:           "disruption",
		groups:         disruptionGroups,
		rules:          disruptionRules,
		evidence:       undated(disruption),
		masks:          wasDisrupted,
		invalidatesPod: true,
	},
	{
		name:           "node-rebooted",
		groups:         disruptionGroups,
		rules:          disruptionRules,
		evidence:       nodeRebooted,
		invalidatesPod: true,
		mayArriveLate:  true,
		input:          model.NodeWatch,
		masks:          wasRebooted,
	},
	{
		name:           "rejection",
		groups:         expectations,
		rules:          []string{"status-vanished"},
		evidence:       undated(rejected),
		exempt:         true,
		invalidatesPod: true,
	},
	{
		name:           "lost-container",
		groups:         []group{exitRules, statusRules, expectationRules},
		evidence:       undated(lostContainer),
		invalidatesPod: true,
		followsRestart: true,
	},

	// Exits.
	{
		name:     "own-delete",
		rules:    unexpectedExits,
		evidence: undated(ownDelete),
		exempt:   true,
		warning:  warn("start-interrupted"),
	},
	{
		name:           "kubelet-restart",
		rules:          unexpectedExits,
		evidence:       kubeletRestart,
		mayArriveLate:  true,
		warning:        warn("start-interrupted"),
		followsRestart: true,
	},
	{
		name:           "runtime-restart",
		rules:          []string{"unexpected-exit", "success-without-run"},
		evidence:       runtimeRestart,
		warning:        runtimeRestartWarning,
		mayArriveLate:  true,
		pending:        censusIsBehind,
		delaysDrain:    true,
		input:          model.EventWatch,
		mayApply:       looksLikeRuntimeRestart,
		followsRestart: true,
	},
	{
		name:           "stop-cut-off",
		rules:          []string{"grace-ignored", "check-failed", "readiness-mismatch"},
		evidence:       undated(stopCutOff),
		mayArriveLate:  true,
		pending:        runtimeWasJustLost,
		input:          model.EventWatch,
		mayApply:       isAboutShutdown,
		followsRestart: true,
	},
	{
		name:           "daemon-restart",
		rules:          []string{"check-failed", "readiness-mismatch"},
		evidence:       daemonRestart,
		mayArriveLate:  true,
		pending:        censusIsBehind,
		delaysDrain:    true,
		followsRestart: true,
	},
	{
		name:           "stream-cut-off",
		rules:          []string{"wear-failed"},
		evidence:       streamCutOff,
		mayArriveLate:  true,
		pending:        censusIsBehind,
		delaysDrain:    true,
		followsRestart: true,
	},
	{
		name:          "failed-probe",
		rules:         unexpectedExits,
		evidence:      undated(failedProbe),
		exempt:        true,
		mayArriveLate: true,
		pending:       eventsAreBehind,
		input:         model.EventWatch,
		mayApply:      mayBeProbeKill,
	},
	{
		name:          EventsNotWatched,
		rules:         unexpectedExits,
		evidence:      undated(probeUnchecked),
		mayArriveLate: true,
		exempt:        true,
		unobserved:    true,
	},
	{
		name:          "control-pods",
		rules:         []string{"raw-signal-exit"},
		evidence:      undated(enoughControls),
		exempt:        true,
		mayArriveLate: true,
		pending:       awaitsControls,
	},
	{
		name:          "own-exit-code",
		rules:         []string{"raw-signal-exit", "false-success", "unexpected-exit"},
		evidence:      undated(ownExitCode),
		mayArriveLate: true,
		pending:       awaitsOwnExit,
	},
	{
		name:          "too-few-controls",
		rules:         []string{"raw-signal-exit"},
		evidence:      undated(tooFewControls),
		mayArriveLate: true,
		problem:       model.UnprovenExit,
	},
	{
		name:          "bad-command",
		rules:         failedStarts,
		evidence:      undated(badCommand),
		mayArriveLate: true,
		pending:       awaitsStartOfSpec,
		problem:       model.CannotStart,
	},
	{
		name:          "never-started",
		rules:         failedStarts,
		evidence:      undated(neverStarted),
		problem:       model.NeverStarted,
		mayArriveLate: true,
		pending:       awaitsStartOfSpec,
	},

	// Expectations.
	{
		name:     "never-ends",
		rules:    []string{"check-failed"},
		evidence: undated(neverEnded),
		problem:  model.NeverEnds,
	},
	{
		name:     "wrong-exit",
		groups:   expectations,
		evidence: undated(wrongExit),
		exempt:   true,
	},
	{
		name:           "action-not-delivered",
		groups:         expectations,
		evidence:       undated(actionNotDelivered),
		invalidatesPod: true,
		followsRestart: true,
	},
	{
		name:           "slow-guest",
		rules:          []string{"check-failed"},
		evidence:       undated(slowGuest),
		invalidatesPod: true,
		mayArriveLate:  true,
		input:          model.EventWatch,
		mayApply:       guestSpeedIsUnknown,
	},
	{
		name:       "watch-gap",
		groups:     expectations,
		rules:      []string{"restart-count-decreased", "removed-before-terminal", "success-without-run"},
		evidence:   undated(watchGap),
		unobserved: true,
	},
	{
		name:           "node-not-ready",
		groups:         disruptionGroups,
		rules:          unexpectedExits,
		evidence:       nodeNotReady,
		warning:        warn("disrupted"),
		mayArriveLate:  true,
		input:          model.NodeWatch,
		followsRestart: true,
	},
	{
		name:          "stale-status",
		rules:         []string{"running-while-terminal"},
		evidence:      undated(staleStatus),
		mayArriveLate: true,
		pending:       mayBeStaleStatus,
		exempt:        true,
	},
	{
		name:     "older-instance",
		rules:    []string{"restart-count-decreased"},
		evidence: undated(olderInstance),
		exempt:   true,
	},
	{
		name:           "readiness-reset",
		rules:          []string{"background-down"},
		evidence:       undated(readinessReset),
		mayArriveLate:  true,
		pending:        mayBeReadinessReset,
		followsRestart: true,
	},
	{
		name:        "node-behind",
		groups:      expectations,
		rules:       []string{"death-unreported", "freeze-unnoticed"},
		evidence:    undated(nodeIsBehind),
		provisional: true,
	},
}

// inputMissing replaces an explanation whose evidence a watch may have lost.
var inputMissing = explanation{name: "input-missing", problem: model.InputMissing, unobserved: true}

// restartEcho replaces an explanation that follows from a planned restart, which counts towards no bound.
var restartEcho = explanation{name: "planned-restart", groups: expectations, exempt: true}

// EventsNotWatched is the explanation of a kill that could not be checked.
const EventsNotWatched = "events-not-watched"

// Explanations lists the names of all explanations.
func Explanations() (names []string) {
	for i := range explanations {
		names = append(names, explanations[i].name)
	}
	return append(names, inputMissing.name)
}

// undated is for evidence that has no start time: it is about the symptom itself, or about the pod's program.
func undated(evidence func(*symptom) string) func(*symptom) facts.Evidence {
	return func(s *symptom) facts.Evidence { return facts.Evidence{Text: evidence(s)} }
}

func warn(rule string) func(*symptom) string { return func(*symptom) string { return rule } }

// textIf returns text if the condition is true, and "" otherwise.
func textIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
