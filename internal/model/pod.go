package model

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Stage is how far a pod has come.
type Stage string

// The stages at which a delete can land.
const (
	Unscheduled Stage = "unscheduled"
	Scheduled   Stage = "scheduled"
	Creating    Stage = "creating"
	Running     Stage = "running"
	Terminated  Stage = "terminated"
)

// Stages lists the stages in order.
var Stages = []Stage{Unscheduled, Scheduled, Creating, Running, Terminated}

// StageOf reads the stage off a pod.
func StageOf(p *corev1.Pod) Stage {
	switch {
	case p.Spec.NodeName == "":
		return Unscheduled
	case IsTerminal(p.Status.Phase):
		return Terminated
	case len(p.Status.ContainerStatuses)+len(p.Status.InitContainerStatuses) == 0:
		return Scheduled
	}
	stage := Creating
	for i := range p.Status.InitContainerStatuses {
		switch state := &p.Status.InitContainerStatuses[i].State; {
		case state.Running != nil:
			return Running
		case state.Terminated != nil && state.Terminated.ExitCode != 0:
			stage = Terminated
		}
	}
	for i := range p.Status.ContainerStatuses {
		switch state := &p.Status.ContainerStatuses[i].State; {
		case state.Running != nil:
			return Running
		case state.Terminated != nil:
			stage = Terminated
		}
	}
	return stage
}

// IsTerminal reports whether a pod may never leave the phase.
func IsTerminal(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// IsSidecar reports whether an init container runs beside the regular ones.
func IsSidecar(init *corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// Problem is a reason, other than the runtime, why a pod could not be judged.
type Problem string

// The problems. Each makes a run inconclusive.
const (
	NeverScheduled Problem = "never-scheduled"
	CannotStart    Problem = "image-or-config"
	NeverStarted   Problem = "never-started"
	Overloaded     Problem = "node-overloaded"
	NodeDown       Problem = "node-down"
	NodeStalled    Problem = "node-stalled"
	SlowPull       Problem = "slow-pull"
	NeverEnds      Problem = "never-ends"
	WatchBehind    Problem = "watch-behind"
	NotRemovable   Problem = "not-removable"
	UnprovenExit   Problem = "unproven-exit"
	InputMissing   Problem = "input-missing"
)

// Hold is why a slot of the schedule was not used.
type Hold string

// The reasons for holding a slot back.
const (
	// HeldByInFlightLimit and HeldByScheduler both mean that the in-flight limit was reached: mostly by bound pods, or by unbound ones.
	HeldByInFlightLimit Hold = "cap"
	HeldByScheduler     Hold = "scheduler"
	HeldByAPI           Hold = "api-server"
	HeldByGenerator     Hold = "generator"
)

// Milestone is a point in a pod's life that others act on. Each is reached at most once.
type Milestone int

// The milestones.
const (
	CreateFailed Milestone = iota
	// Created can follow CreateFailed, when the failed call took effect after all.
	Created
	Bound
	// Accepted means that the kubelet has sent a status of the containers.
	Accepted
	// SandboxUp is the first Pulled Event.
	SandboxUp
	// Ran is the first container to start, and Started the last that is waited for.
	Ran
	Started
	// Exited is the first container to end, or to fail to start.
	Exited
	Killed
	// ReadyForActions means that only the scenario's actions are left to do.
	ReadyForActions
	// Settled means that leaving the pod alone would show nothing more.
	Settled
	DeleteBegun
	// ProblemFound means that PodState.Problem has been set.
	ProblemFound
	// Abandoned means that the pod is not worth waiting for. It may still go.
	Abandoned
	Gone
	// Judged follows Gone, once all that could still explain the pod has had time to arrive.
	Judged
	// Recorded follows Judged, or the run's end for a pod that is still there. Its state is then final.
	Recorded
	// One of StagesTimed and EventsLate follows a timed start. ReadyOver means that the pod is ready, or has ended.
	StagesTimed
	EventsLate
	ReadyOver
	// Ready needs no timed start: the pod has passed its probes, or has run and has none.
	Ready
	// NeverReady means that the pod was deleted after ReadyTimeout, still waiting for its probes.
	NeverReady
	// Injected follows a fault's kill, and FaultOver all that a fault can show, even one that missed.
	Injected
	FaultOver
)

// PodState is what is known of one pod. The judge writes it, and everyone else only reads.
// At the milestone Recorded it is the record of the pod.
type PodState struct {
	Name, Scenario, Node string
	UID                  types.UID
	// RuntimeClass is the one that the cluster stored, or else the one that the pod was sent with.
	RuntimeClass string
	// Class is the RuntimeClass that the pod is counted under. Unlike RuntimeClass, it never changes.
	Class                 string
	Stage, DeletedAtStage Stage

	Took                                     Timings
	CreateSentAt, BoundAt, StartedAt, GoneAt time.Time
	// Waited is set when the pod is gone.
	Waited Waits
	// CreatedAt is the server's time, for a pod whose create was not seen.
	CreatedAt time.Time
	// ReleaseBy is when its node must hold nothing of it. It is zero where it may live on.
	ReleaseBy time.Time

	Problem       Problem
	ProblemDetail string

	// Rules are those that the pod has tripped, in order.
	Rules []string
	// ExposedUnbound are the rules that were checked on it before it had a node.
	ExposedUnbound []string
	// Plan is zero for a pod whose create was not seen.
	Plan Plan

	// Kept pods are left alone until they are settled. Only they feed the start latency.
	Kept bool
	// AwaitsReady says that the pod has started, and that a probe has yet to make it ready.
	AwaitsReady bool
	// Removed pods were seen to go.
	Removed bool
	// FaultedWhile is the stage that the pod was in when its fault was injected. It is empty until then.
	FaultedWhile FaultStage
	// Late pods turned up after their create had failed.
	Late bool
	// Met says that the pod did all that is expected of it before a delete.
	Met bool
	// Decided says, once the pod is judged, that its expectations were all checked.
	Decided bool
	// Excused pods had a symptom excused by something other than podchurn's own actions.
	Excused bool
	// PartlyObserved pods changed during a gap in the watch.
	PartlyObserved bool
	// Ran says that a container really started.
	Ran bool
	// LongRunning pods have a container that only ends when it is killed.
	LongRunning bool
	// Killed says that such a container ran and was then stopped.
	Killed bool
}

// ImageOrConfigError returns the kubelet's reason and message if an image or a setting keeps a pod from starting.
func ImageOrConfigError(p *corev1.Pod) string {
	for _, statuses := range [][]corev1.ContainerStatus{p.Status.InitContainerStatuses, p.Status.ContainerStatuses} {
		for i := range statuses {
			waiting := statuses[i].State.Waiting
			if waiting == nil {
				continue
			}
			switch waiting.Reason {
			case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError",
				"RegistryUnavailable", "SignatureValidationFailed", "CreateContainerConfigError":
				return waiting.Reason + ": " + waiting.Message
			}
		}
	}
	return ""
}
