// Package pod is the vocabulary that the rest of podchurn shares: what was observed, what a
// pod has been through, what is expected of it, and what was found. It imports nothing of ours.
package pod

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Labels on everything that a run creates.
const (
	RunLabel      = "podchurn/run"
	ShardLabel    = "podchurn/shard"
	ScenarioLabel = "podchurn/scenario"
	CanaryLabel   = "podchurn/canary"
)

// Kind says what an Observation is. The values are part of the recording format.
type Kind string

// What the watches report.
const (
	Added    Kind = "ADDED"
	Modified Kind = "MODIFIED"
	Deleted  Kind = "DELETED"
	// Snapshot is a pod from a saved stream that does not say which event carried it.
	Snapshot  Kind = "SNAPSHOT"
	EventSeen Kind = "EVENT"
	NodeSeen  Kind = "NODE"
	// WatchAlive proves that a silent pod watch still works.
	WatchAlive Kind = "WATCH_ALIVE"
	WatchLost  Kind = "WATCH_LOST"
	// Gap says that pod events were lost. Each pod that exists follows, and then Relisted.
	Gap       Kind = "GAP"
	Relisted  Kind = "RELISTED"
	EventsGap Kind = "EVENTS_GAP"
)

// What the run itself reports.
const (
	Began          Kind = "RUN"
	Tick           Kind = "TICK"
	SlotMissed     Kind = "SLOT_MISSED"
	CreateSent     Kind = "CREATE_SENT"
	CreateAnswered Kind = "CREATE_ANSWERED"
	DeleteSent     Kind = "DELETE_SENT"
	DeleteAnswered Kind = "DELETE_ANSWERED"
	ActionsDone    Kind = "ACTIONS_DONE"
	// CallFailed is an API error that ends nothing: the call is tried again.
	CallFailed Kind = "CALL_FAILED"
)

// Observation is one input of a run's loop, and one line of a recording. Pod events keep the
// shape of Kubernetes watch events, so other tools can read them.
type Observation struct {
	Kind Kind `json:"type"`
	// At is zero in streams that podchurn did not record.
	At      time.Time   `json:"at,omitzero"`
	Pod     *corev1.Pod `json:"object,omitempty"`
	Request *Request    `json:"request,omitempty"`
	Failure *Failure    `json:"failure,omitempty"`
	Event   *Event      `json:"event,omitempty"`
	Node    *Node       `json:"node,omitempty"`
	Terms   *Terms      `json:"terms,omitempty"`
	// Since is when the call began that an answer or a Relisted ends, or when a create was due.
	Since time.Time `json:"since,omitzero"`
}

// IsPodEvent reports whether the observation carries a pod.
func (o *Observation) IsPodEvent() bool {
	return o.Kind == Added || o.Kind == Modified || o.Kind == Deleted || o.Kind == Snapshot
}

// Check fails on an observation from a file that lacks what its kind promises.
func (o *Observation) Check() error {
	var complete bool
	switch o.Kind {
	case Added, Modified, Deleted, Snapshot:
		complete = o.Pod != nil
	case SlotMissed, CreateSent, CreateAnswered, DeleteSent, DeleteAnswered, ActionsDone:
		complete = o.Request != nil
	case EventSeen:
		complete = o.Event != nil
	case NodeSeen:
		complete = o.Node != nil
	case CallFailed, WatchLost:
		complete = o.Failure != nil
	case Began:
		if complete = o.Terms != nil; complete && o.Terms.Version > RecordingVersion {
			return fmt.Errorf("the recording has format %d, and this podchurn reads up to %d; upgrade podchurn", o.Terms.Version, RecordingVersion)
		}
	case WatchAlive, Gap, Relisted, EventsGap, Tick:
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
	// Kept marks a create whose pod is left alone until its expectations are decided.
	Kept bool `json:"kept,omitempty"`
	// Early marks a delete that was chosen before the pod had met its expectations.
	Early bool `json:"early,omitempty"`
	// Mismatch is what an action found wrong.
	Mismatch string `json:"mismatch,omitempty"`
}

// Event is a Kubernetes Event about a pod.
type Event struct {
	Pod     types.UID `json:"pod,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

// Node is the part of a node that tells its trouble from the runtime's.
type Node struct {
	Name           string `json:"name"`
	Ready          bool   `json:"ready"`
	BootID         string `json:"bootID,omitempty"`
	KubeletVersion string `json:"kubeletVersion,omitempty"`
}

// NodeOf summarises a node.
func NodeOf(n *corev1.Node) Node {
	node := Node{Name: n.Name, BootID: n.Status.NodeInfo.BootID, KubeletVersion: n.Status.NodeInfo.KubeletVersion}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			node.Ready = c.Status == corev1.ConditionTrue
		}
	}
	return node
}

// RecordingVersion is the version of the recording format that this build writes.
const RecordingVersion = 1

// Terms are what a run's pods are judged by. They open a recording.
type Terms struct {
	Version   int               `json:"version"`
	RunID     string            `json:"runId,omitempty"`
	Simulated bool              `json:"simulated,omitempty"`
	Scenarios map[string]Expect `json:"scenarios,omitempty"`
	// RuntimeClass is the class that every pod must have. Empty means any.
	RuntimeClass  string   `json:"runtimeClass,omitempty"`
	StartTimeout  Duration `json:"startTimeout"`
	DeleteTimeout Duration `json:"deleteTimeout"`
	// KubeletVersion is assumed for nodes that cannot be read.
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	// Events says whether Events are watched.
	Events bool `json:"events,omitempty"`
}
