package model

import (
	"slices"
	"time"
)

// Latency names a measured duration.
type Latency string

// The latencies. All are taken on the client's monotonic clock.
const (
	CreateLatency    Latency = "create"
	ScheduleLatency  Latency = "schedule"
	StartLatency     Latency = "start"
	DeleteLatency    Latency = "delete"
	TerminateLatency Latency = "terminate"
	SendLag          Latency = "sendLag"
	WatchLag         Latency = "watchLag"
)

// The stages of a start, from the binding on.
const (
	SandboxLatency Latency = "sandbox"
	PullLatency    Latency = "pull"
	LaunchLatency  Latency = "launch"
	StatusLag      Latency = "statusLag"
	ReadyLatency   Latency = "ready"
)

// The latencies of --wear. A restart is timed until a status shows the container's exit: the kubelet's back-off follows that.
const (
	ExecLatency    = Latency(WearExec)
	RestartLatency = Latency(WearRestart)
	LogsLatency    = Latency(WearLogs)
)

// These run from a fault's signal, and are reported with the faults.
const (
	// DeathLatency ends when a status shows a container's end.
	DeathLatency Latency = "death"
	// BootDeathLatency is of a sandbox that had no container yet. It ends when an Event or a status shows that its start failed.
	BootDeathLatency Latency = "bootDeath"
)

// RecoveryLatency is a PlannedRestart's Recovery.
const RecoveryLatency Latency = "recovery"

var latencies = [...]Latency{
	CreateLatency, ScheduleLatency, StartLatency, SandboxLatency, PullLatency, LaunchLatency, StatusLag, ReadyLatency,
	DeleteLatency, TerminateLatency, SendLag, WatchLag,
}

var (
	// PodLatencies are those that a pod has one sample of.
	PodLatencies = latencies[:]
	// Latencies lists the latencies in the order of a report.
	Latencies = slices.Concat(PodLatencies, []Latency{ExecLatency, RestartLatency, LogsLatency})
	// StartStages lists the stages in order.
	StartStages = []Latency{SandboxLatency, PullLatency, LaunchLatency, StatusLag, ReadyLatency}
)

// IsStage reports whether the latency is one of StartStages.
func (l Latency) IsStage() bool { return slices.Contains(StartStages, l) }

// IsOfWear reports whether the latency is that of a WearAction.
func (l Latency) IsOfWear() bool { return slices.Contains(WearActions, WearAction(l)) }

// IsOwnLag reports whether the latency is podchurn's own, and says nothing of the cluster's pods.
func (l Latency) IsOwnLag() bool { return l == SendLag || l == WatchLag }

// IsTimedByEvents reports whether the latency is timed by the arrival of Events.
func (l Latency) IsTimedByEvents() bool { return l != ReadyLatency && l.IsStage() }

// ReadyTimeout is the least time that a user's kept pod gets to become ready. With no expectations, it would
// otherwise be deleted as soon as it starts.
const ReadyTimeout = 30 * time.Second

// Timings is one pod's latencies.
type Timings struct {
	took [len(latencies)]time.Duration
	has  [len(latencies)]bool
}

// Set keeps the longest sample of a latency.
func (t *Timings) Set(latency Latency, took time.Duration) {
	if i := slices.Index(PodLatencies, latency); i >= 0 {
		t.took[i] = max(t.took[i], took)
		t.has[i] = true
	}
}

// Get returns false for a latency that was not measured.
func (t *Timings) Get(latency Latency) (time.Duration, bool) {
	i := slices.Index(PodLatencies, latency)
	return t.took[i], t.has[i]
}

// StageCoverage counts the timed starts by whether their Events could time their stages too.
type StageCoverage struct {
	Timed int `json:"timed"`
	// Late pods had Events that came after the status which they should precede, or never.
	Late int `json:"late"`
}

// IsDistorted reports whether a kubelet's Events were queueing. Even the pods that were timed are then off.
func (c StageCoverage) IsDistorted() bool { return c.Late > max((c.Timed+c.Late)/20, 1) }

// Waits divides pods' time in flight, in seconds, by what they waited for. By Little's law those are
// also the shares of the in-flight limit that each takes up.
type Waits struct {
	API       float64 `json:"apiServer"`
	Scheduler float64 `json:"scheduler"`
	// Unschedulable is the time of pods that were Unschedulable.
	Unschedulable float64 `json:"room"`
	// Node is what starts and stops took beyond the usual time of that node's quickest.
	Node float64 `json:"node"`
	// NodeStops is the part of Node that stops took, after their grace period.
	NodeStops float64 `json:"nodeStops,omitempty"`
	// Baseline is the rest: what the pods would take on an idle cluster too.
	Baseline float64 `json:"own"`
}

// Plus returns the sum.
func (w Waits) Plus(more Waits) Waits {
	w.API += more.API
	w.Scheduler += more.Scheduler
	w.Unschedulable += more.Unschedulable
	w.Node += more.Node
	w.NodeStops += more.NodeStops
	w.Baseline += more.Baseline
	return w
}
