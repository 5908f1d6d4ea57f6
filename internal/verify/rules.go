package verify

import (
	"slices"

	"podchurn/internal/model"
)

// Need is what a rule depends on. It ends the sentence "not checked: it needs ...".
type Need string

const (
	needsWatch      Need = "a pod that came far enough to trip it"
	needsEventTypes Need = "a graceful removal, in a stream with event types (kubectl's --output-watch-events)"
	needsExit       Need = "a container with a known exit (a scenario's, or --expect-exit) that came far enough"
	needsScenario   Need = "a scenario that expects this, and a pod of it that came far enough"
	needsClass      Need = "an expected RuntimeClass"
	needsClock      Need = "a run or its recording, and a pod on a node"
	needsEvents     Need = "the right to watch Events, in a run or its recording"
	needsLongRun    Need = "a run as long as --drift-after, with enough samples and no slot held back"
	needsNodeChecks Need = "a run with --node-checks, and readable kubelet metrics"
)

// The rules that other code names.
const (
	LatencyDrift      = "latency-drift"
	NodeLeak          = "node-leak"
	containerLostRule = "container-lost"
)

// Rule is one way in which a pod's history can be wrong. Names are public and stable.
type Rule struct {
	Name     string
	Severity model.Severity
	// Summary says what happened, and Cause what is likely behind it.
	Summary, Cause string
	// Reports are the public bugs, as OWNER/REPO#NUMBER.
	Reports []string
	Needs   Need

	// canTrip is nil for the rules that judge a whole run, not a pod.
	canTrip   func(*tracked) bool
	pod       func(*tracked) string
	container func(*tracked, *container) string
	// timed rules are also applied between statuses.
	timed bool
	// voids ends the pod's expectations.
	voids bool
	// despiteDisruption rules are the only ones that a disrupted pod can trip.
	despiteDisruption bool
	// violationSince is the kubelet minor version before which this is only a warning.
	violationSince uint
}

const (
	k8s  = "kubernetes/kubernetes"
	kata = "kata-containers/kata-containers"
)

// Rules is every rule. A pod meets them in this order, so causes come before their effects.
var Rules = []Rule{
	{
		Name: "disrupted", Severity: model.Warning, Needs: needsWatch,
		Summary: "The pod was evicted, preempted, deleted by someone else, or its node went away.",
		Cause:   "The cluster, not the runtime. Nothing more is expected of the pod.",
		canTrip: always, pod: disrupted, timed: true, voids: true, despiteDisruption: true,
	},
	{
		Name: "rejected-by-kubelet", Severity: model.Violation, Needs: needsWatch, Reports: []string{k8s + "#106884"},
		Summary: "The kubelet refused a pod that the scheduler had placed.",
		Cause:   "The kubelet still counts the resources of pods that the API shows as finished.",
		canTrip: wasScheduled, pod: rejectedByKubelet, voids: true,
	},
	{
		Name: containerLostRule, Severity: model.Warning, Needs: needsWatch, Reports: []string{k8s + "#122160"},
		Summary: "A container that had run ended as ContainerStatusUnknown, or a restart of containerd lost its exit code.",
		Cause:   "It was removed from the runtime before its exit had been read and saved.",
		canTrip: some(hasStarted), container: containerLost, voids: true,
	},
	{
		Name: "terminal-phase-changed", Severity: model.Violation, Needs: needsWatch, Reports: []string{k8s + "#58711"},
		Summary: "A pod left the phase Succeeded or Failed.",
		Cause:   "The kubelet worked the phase out again after the runtime had forgotten the containers.",
		canTrip: wasTerminal, pod: terminalPhaseChanged,
	},
	{
		Name: "phase-regressed", Severity: model.Warning, Needs: needsWatch, Reports: []string{k8s + "#15671"},
		Summary: "A Running pod went back to Pending.",
		Cause:   "A new sandbox, or a container status that went missing.",
		canTrip: wasRunning, pod: phaseRegressed,
	},
	{
		Name: "container-revived", Severity: model.Violation, Needs: needsWatch,
		Summary: "A terminated container that may not restart is waiting or running again.",
		Cause:   "The runtime dropped the container's record, and the kubelet took it for a new one.",
		canTrip: some(hadEndedForGood), container: containerRevived,
	},
	{
		Name: "ran-twice", Severity: model.Violation, Needs: needsWatch,
		Summary: "A container that may not restart got a second container ID.",
		Cause:   "The runtime lost the first container or its sandbox, so the work was done again.",
		canTrip: some(mustRunOnce), container: ranTwice,
	},
	{
		Name: "exit-code-changed", Severity: model.Violation, Needs: needsWatch, Reports: []string{k8s + "#58711"},
		Summary: "One container showed two exit codes.",
		Cause:   "The runtime or the kubelet replaced a real exit by a default.",
		canTrip: some(hadExited), container: exitCodeChanged,
	},
	{
		Name: "status-vanished", Severity: model.Violation, Needs: needsWatch,
		Summary: "A container status that was there is gone.",
		Cause:   "Something wrote the pod's status without the containers that it had.",
		canTrip: some(hadStatus), container: statusVanished,
	},
	{
		Name: "restart-count-decreased", Severity: model.Violation, Needs: needsWatch, Reports: []string{"openshift/origin#4645"},
		Summary: "A container's restartCount fell, in the same sandbox.",
		Cause:   "The dead containers that the kubelet counts from were removed too soon.",
		canTrip: some(hadRestarted), container: restartCountDecreased,
	},
	{
		Name: "success-without-run", Severity: model.Violation, Needs: needsWatch,
		Summary: "A pod Succeeded, though one of its containers never ran to exit code 0.",
		Cause:   "A container that was never started was given an empty status, which reads as success.",
		canTrip: endedOnNode, container: successWithoutRun,
	},
	{
		Name: "ready-while-terminal", Severity: model.Violation, Needs: needsWatch, Reports: []string{k8s + "#108594"},
		Summary: "A finished pod is still Ready.",
		Cause:   "The kubelet set the phase without clearing the conditions, so Services may send it traffic.",
		canTrip: endedOnNode, pod: readyWhileTerminal,
	},
	{
		Name: "running-while-terminal", Severity: model.Violation, Needs: needsWatch,
		Summary: "A finished pod has a running container.",
		Cause:   "The phase was published before the runtime had stopped the containers.",
		canTrip: endedOnNode, container: runningWhileTerminal,
	},
	{
		Name: "init-order", Severity: model.Violation, Needs: needsWatch, Reports: []string{"openshift/origin#20246"},
		Summary: "A container ran before, or beside, an init container that is ahead of it.",
		Cause:   "The init container's exit was misreported, or its record was removed and it ran again.",
		canTrip: some(followsInit), container: initOrder,
	},
	{
		Name: "implausible-time", Severity: model.Violation, Needs: needsWatch, Reports: []string{"containerd/containerd#4931"},
		Summary: "A container's times lie outside its pod's life.",
		Cause:   "The runtime reported a time that it never set.",
		canTrip: some(hasStarted), container: implausibleTime,
	},
	{
		Name: "removed-before-terminal", Severity: model.Violation, Needs: needsEventTypes, Reports: []string{k8s + "#116410"},
		Summary: "A gracefully deleted pod went without reaching Succeeded or Failed.",
		Cause:   "Kubelets before 1.27 do this, and for them it is a warning. Otherwise a forced delete.",
		canTrip: wasRemovedGracefully, pod: removedBeforeTerminal, violationSince: 27,
	},
	{
		Name: "duplicate-ip", Severity: model.Violation, Needs: needsWatch, Reports: []string{k8s + "#43910"},
		Summary: "Two live pods keep the same address.",
		Cause:   "The network plugin released an address that was still in use.",
		canTrip: hasAddress, pod: duplicateIP, timed: true,
	},
	{
		Name: "start-interrupted", Severity: model.Warning, Needs: needsExit, Reports: []string{k8s + "#131605"},
		Summary: "A container's start was cut short.",
		Cause:   "A delete, or a restart of the kubelet or the runtime, raced the start. Healthy runtimes do this now and then.",
		canTrip: some(hasKnownExit), container: startInterrupted, voids: true,
	},
	{
		Name: "false-success", Severity: model.Violation, Needs: needsExit, Reports: []string{kata + "#4419"},
		Summary: "A container that cannot exit 0 was reported as a success.",
		Cause:   "The shim lost the real exit and reported 0. Kata once did this when the VM had died.",
		canTrip: some(mustNotSucceed), container: falseSuccess,
	},
	{
		Name: "raw-signal-exit", Severity: model.Violation, Needs: needsExit, Reports: []string{kata + "#9776", kata + "#13251"},
		Summary: "A killed container reported the bare signal number, 9 or 15, where 137 or 143 is due.",
		Cause:   "Kata's agent did this up to 3.31.",
		canTrip: some(wasKilled), container: rawSignal,
	},
	{
		Name: "unexpected-exit", Severity: model.Violation, Needs: needsExit, Reports: []string{"cri-o/cri-o#9840"},
		Summary: "A container ended with a code that is neither its own nor that of a kill.",
		Cause:   "The runtime failed under it. On Kata, 255 points to a dead VM.",
		canTrip: some(hasKnownExit), container: unexpected,
	},
	{
		Name: "grace-ignored", Severity: model.Violation, Needs: needsScenario, Reports: []string{kata + "#4250"},
		Summary: "A container was killed though its SIGTERM handler was in place.",
		Cause:   "The runtime turned SIGTERM into SIGKILL, or never delivered it.",
		canTrip: some(wasAskedToHandleTerm), container: graceIgnored,
	},
	{
		Name: "restart-mismatch", Severity: model.Violation, Needs: needsScenario, Reports: []string{kata + "#2464"},
		Summary: "A container restarted when it should not, or did not when it should.",
		Cause:   "The runtime got a probe's result or time-out wrong, or could not replace the container.",
		canTrip: some(expectsRestarts), container: restartMismatch, timed: true,
	},
	{
		Name: "readiness-mismatch", Severity: model.Violation, Needs: needsScenario,
		Summary: "A container was ready too early, too late, or when it never should be.",
		Cause:   "The runtime got a readiness probe's result or time-out wrong.",
		canTrip: some(expectsReadiness), container: readinessMismatch, timed: true,
	},
	{
		Name: "check-failed", Severity: model.Violation, Needs: needsScenario,
		Summary: "A scenario's own check found a wrong value.",
		Cause:   "What the container sees differs from what the API promises. The finding shows both.",
		canTrip: hasChecks, container: containerCheckFailed, pod: podCheckFailed, timed: true, despiteDisruption: true,
	},
	{
		Name: "runtime-class-mismatch", Severity: model.Violation, Needs: needsClass,
		Summary: "A pod does not have the expected RuntimeClass.",
		Cause:   "The webhook that injects the class is down and fails open, so pods run on the default runtime.",
		canTrip: expectsRuntimeClass, pod: runtimeClassMismatch,
	},
	{
		Name: "stuck-starting", Severity: model.Violation, Needs: needsClock, Reports: []string{kata + "#1543"},
		Summary: "A pod did not start in time, on a node that was not just working through a queue.",
		Cause:   "Its sandbox hangs or keeps failing. The pod's Events usually say which.",
		canTrip: wasGivenTimeToStart, pod: stuckStarting, timed: true,
	},
	{
		Name: "stuck-terminating", Severity: model.Violation, Needs: needsClock, Reports: []string{kata + "#4043", kata + "#10969"},
		Summary: "A deleted pod did not go in time, on a node that was not just working through a queue.",
		Cause:   "The runtime cannot stop its sandbox, often because the shim hangs.",
		canTrip: wasAskedToStop, pod: stuckTerminating, timed: true,
	},
	{
		Name: "sandbox-trouble", Severity: model.Warning, Needs: needsEvents,
		Summary: "The kubelet failed to create or stop a sandbox, or had to replace one.",
		Cause:   "The runtime or the network plugin returned an error. A delete that races a start can do this too.",
		canTrip: hasEvents, pod: sandboxTrouble, timed: true,
	},
	{
		Name: LatencyDrift, Severity: model.Violation, Needs: needsLongRun, Reports: []string{"kata-containers/runtime#2719"},
		Summary: "Start or terminate latency climbed through the run, beyond noise.",
		Cause:   "Something builds up on the node with each pod: shims, mounts, cgroups or memory.",
	},
	{
		Name: NodeLeak, Severity: model.Violation, Needs: needsNodeChecks, Reports: []string{"kata-containers/runtime#2719"},
		Summary: "After the drain, a node did not return to its baseline.",
		Cause:   "Sandboxes outlive their pods (a violation), or processes or memory do (a warning).",
	},
}

// RuleNamed returns the rule of that name, or nil.
func RuleNamed(name string) *Rule {
	if i := slices.IndexFunc(Rules, func(r Rule) bool { return r.Name == name }); i >= 0 {
		return &Rules[i]
	}
	return nil
}

// RuleNames lists the names of all rules.
func RuleNames() []string {
	names := make([]string, len(Rules))
	for i := range Rules {
		names[i] = Rules[i].Name
	}
	return names
}
