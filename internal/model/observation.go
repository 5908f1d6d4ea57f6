// Package model is the vocabulary that the rest of podchurn shares: what was observed, what a
// pod has been through, what is expected of it, and what was found.
package model

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ObservationKind says what an Observation is. The values are part of the recording format.
type ObservationKind string

// What the watches report.
const (
	Added    ObservationKind = "ADDED"
	Modified ObservationKind = "MODIFIED"
	Deleted  ObservationKind = "DELETED"
	// Snapshot is a pod from a saved stream that does not say which event carried it.
	Snapshot  ObservationKind = "SNAPSHOT"
	EventSeen ObservationKind = "EVENT"
	NodeSeen  ObservationKind = "NODE"
	// Evicted is someone else's pod that was evicted or preempted.
	Evicted ObservationKind = "EVICTED"
	// WatchAlive proves that a silent pod watch still works.
	WatchAlive ObservationKind = "WATCH_ALIVE"
	WatchLost  ObservationKind = "WATCH_LOST"
	// Gap says that pod events were lost. Each pod that exists follows, and then Relisted.
	Gap      ObservationKind = "GAP"
	Relisted ObservationKind = "RELISTED"
	// EventsGap and NodesGap say that changes were lost on those watches.
	EventsGap ObservationKind = "EVENTS_GAP"
	NodesGap  ObservationKind = "NODES_GAP"
	// WatchResumed ends the outage of the Event or the Node watch, which a CallFailed that names it began.
	WatchResumed ObservationKind = "WATCH_RESUMED"
)

// What the run itself reports.
const (
	Began          ObservationKind = "RUN"
	Tick           ObservationKind = "TICK"
	SlotMissed     ObservationKind = "SLOT_MISSED"
	CreateSent     ObservationKind = "CREATE_SENT"
	CreateAnswered ObservationKind = "CREATE_ANSWERED"
	DeleteSent     ObservationKind = "DELETE_SENT"
	DeleteAnswered ObservationKind = "DELETE_ANSWERED"
	// PodRead is the answer to a direct read of one pod, which has no ResourceVersion if it is gone.
	PodRead     ObservationKind = "POD_READ"
	ActionsDone ObservationKind = "ACTIONS_DONE"
	// WearDone is the outcome of one action of --wear.
	WearDone ObservationKind = "WEAR_DONE"
	// CallFailed is an API error that ends nothing: the call is tried again.
	CallFailed ObservationKind = "CALL_FAILED"
	// LoadBegan follows the start of the background pods. A load with none begins with Began.
	LoadBegan ObservationKind = "LOAD_BEGAN"
	// LoadEnded is the end of the creates, Drained of the wait for the pods, and Ended of the run.
	LoadEnded   ObservationKind = "LOAD_ENDED"
	Drained     ObservationKind = "DRAINED"
	Ended       ObservationKind = "ENDED"
	Interrupted ObservationKind = "INTERRUPTED"
	// RunError is something that keeps the run from passing, whatever its pods did.
	RunError ObservationKind = "MISHAP"
	// Noted only informs.
	Noted       ObservationKind = "NOTE"
	SweepDone   ObservationKind = "SWEEP_DONE"
	NodeSampled ObservationKind = "NODE_SAMPLE"
)

// What the node agents report.
const (
	CensusTaken   ObservationKind = "CENSUS"
	LogRead       ObservationKind = "RUNTIME_LOG"
	FaultSent     ObservationKind = "FAULT_SENT"
	FaultAnswered ObservationKind = "FAULT_ANSWERED"
	UsageSampled  ObservationKind = "USAGE"
	RestartBegan  ObservationKind = "RESTART_BEGAN"
	RestartEnded  ObservationKind = "RESTART_ENDED"
)

// Watch names a watch other than that of the pods.
type Watch string

// The watches whose outages the judge follows.
const (
	EventWatch Watch = "events"
	NodeWatch  Watch = "nodes"
)

// Observation is one input of a run's loop, and one line of a recording. Pod events keep the
// shape of Kubernetes watch events, so other tools can read them.
type Observation struct {
	Kind ObservationKind `json:"type"`
	// At is zero in streams that podchurn did not record.
	At      time.Time       `json:"at,omitzero"`
	Pod     *corev1.Pod     `json:"object,omitempty"`
	Request *Request        `json:"request,omitempty"`
	Failure *Failure        `json:"failure,omitempty"`
	Event   *Event          `json:"event,omitempty"`
	Node    *Node           `json:"node,omitempty"`
	Config  *JudgeConfig    `json:"terms,omitempty"`
	Run     *RunInfo        `json:"run,omitempty"`
	Sample  *NodeSample     `json:"sample,omitempty"`
	Swept   *Swept          `json:"swept,omitempty"`
	Census  *Census         `json:"census,omitempty"`
	Log     *RuntimeLog     `json:"log,omitempty"`
	Usage   *UsageSample    `json:"usage,omitempty"`
	Wear    *WearResult     `json:"wear,omitempty"`
	Restart *PlannedRestart `json:"restart,omitempty"`
	Watch   Watch           `json:"watch,omitempty"`
	// Hold is why a slot was missed.
	Hold    Hold   `json:"hold,omitempty"`
	Message string `json:"message,omitempty"`
	// DuringCleanup marks a run error that came after the load, and so cut nothing short.
	DuringCleanup bool `json:"duringCleanup,omitempty"`
	// Wave is that of a missed slot.
	Wave int `json:"wave,omitempty"`
	// Since is when the call began that an answer or a Relisted ends, when a create was due, or when a failed watch last worked.
	Since time.Time `json:"since,omitzero"`
}

// IsPodEvent reports whether the observation carries a pod.
func (o *Observation) IsPodEvent() bool {
	return o.Kind == Added || o.Kind == Modified || o.Kind == Deleted || o.Kind == Snapshot
}

// BeginsLoad is true of one observation of a run: the one after which it has its background pods.
func (o *Observation) BeginsLoad() bool {
	return o.Kind == LoadBegan || o.Kind == Began && (o.Run == nil || o.Run.Settings.Shape.Background == 0)
}

// IsAPIError reports whether the observation is of an API error. A delete that finds its pod gone is none.
func (o *Observation) IsAPIError() bool {
	return o.Failure != nil && (o.Kind != DeleteAnswered || o.Failure.Cause != NotFound)
}

// CallLatency returns the latency that the time from Since to At is a sample of, if any. Only the first
// try of a create says when it was due.
func (o *Observation) CallLatency() (Latency, bool) {
	isTimed := !o.Since.IsZero() && (!o.IsAPIError() || o.Failure.Cause == Timeout)
	switch o.Kind {
	case CreateSent:
		return SendLag, isTimed
	case CreateAnswered:
		return CreateLatency, isTimed
	case DeleteAnswered:
		return DeleteLatency, isTimed
	default:
		return "", false
	}
}

// Check fails on an observation from a file that lacks the field which its kind requires.
func (o *Observation) Check() error {
	var complete bool
	switch o.Kind {
	case Added, Modified, Deleted, Snapshot:
		complete = o.Pod != nil
	case CreateSent, CreateAnswered, DeleteSent, DeleteAnswered, ActionsDone, PodRead, FaultSent, FaultAnswered:
		complete = o.Request != nil
	case EventSeen:
		complete = o.Event != nil
	case NodeSeen, Evicted:
		complete = o.Node != nil
	case NodeSampled:
		complete = o.Sample != nil
	case CensusTaken:
		complete = o.Census != nil
	case RestartBegan, RestartEnded:
		complete = o.Restart != nil
	case UsageSampled:
		complete = o.Usage != nil
	case WearDone:
		complete = o.Request != nil && o.Wear != nil
	case LogRead:
		complete = o.Log != nil
	case SweepDone:
		complete = o.Swept != nil
	case CallFailed, WatchLost:
		complete = o.Failure != nil
	case Began:
		complete = o.Config != nil
		if complete && o.Config.Version > RecordingVersion {
			const format = "the recording has format %d, and this podchurn reads up to %d; upgrade podchurn"
			return fmt.Errorf(format, o.Config.Version, RecordingVersion)
		}
	case WatchAlive, Gap, Relisted, EventsGap, NodesGap, WatchResumed,
		Tick, SlotMissed, LoadBegan, LoadEnded, Drained, Ended, Interrupted, RunError, Noted:
		complete = true
	default:
		return fmt.Errorf("unknown record type %.40q; a watch event is ADDED, MODIFIED or DELETED", o.Kind)
	}
	if !complete {
		return fmt.Errorf("the %s record lacks its content", o.Kind)
	}
	return nil
}

// Request names the pod that an API call is about.
type Request struct {
	Name     string    `json:"name"`
	UID      types.UID `json:"uid,omitempty"`
	Scenario string    `json:"scenario,omitempty"`
	Plan     *Plan     `json:"plan,omitempty"`
	// Kept marks a create whose pod is left alone until its expectations are decided.
	Kept bool `json:"kept,omitempty"`
	// Early marks a delete that was chosen before the pod had met its expectations, and actions that a delete cut short.
	Early bool `json:"early,omitempty"`
	// Mismatch is what an action found wrong.
	Mismatch string `json:"mismatch,omitempty"`
	// Flake is how a try of an action failed, where a later one worked.
	Flake string `json:"flake,omitempty"`
	// TimedOut is set where the mismatch is that the action got no answer in time.
	TimedOut        ActionTimeout `json:"timedOut,omitzero"`
	ResourceVersion string        `json:"resourceVersion,omitempty"`
	Injection       Injection     `json:"injection,omitzero"`
}

// Event is a Kubernetes Event about a pod.
type Event struct {
	Pod types.UID `json:"pod,omitempty"`
	// Node is the one whose kubelet sent it, and Time is on that node's clock.
	Node    string    `json:"node,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	// Container is empty for an Event about the whole pod.
	Container string `json:"container,omitempty"`
}
