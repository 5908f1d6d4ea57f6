package result

import (
	"fmt"
	"math"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/room"
)

// Capacity is size.json. With several node types, its MaxRate, Wave and NodesNeeded are those of the type
// that is slowest per node.
type Capacity struct {
	SchemaVersion int           `json:"schemaVersion"`
	Verdict       Verdict       `json:"verdict"`
	Finished      bool          `json:"finished"`
	Interrupted   bool          `json:"interrupted"`
	Simulated     bool          `json:"simulated"`
	Sandbox       model.Sandbox `json:"sandbox"`
	RunID         string        `json:"runId"`

	MaxRate
	Wave *MaxWave `json:"wave,omitempty"`
	// NodesNeeded is nil with no target, or where the measurements cannot answer it.
	NodesNeeded *int `json:"nodesNeeded"`
	// PodsPerNode is that of the type that holds fewest, and nil where the Nodes cannot be read.
	PodsPerNode *int       `json:"podsPerNode,omitempty"`
	NodeTypes   []NodeType `json:"nodeTypes"`
	Steps       []SizeStep `json:"steps"`
	// Versus has the result of each class of --versus, which was measured by itself. Its notes and errors are this one's.
	Versus []Capacity `json:"versus,omitempty"`
	// NodeAgents adds up all steps.
	NodeAgents []model.AgentReport `json:"nodeAgents,omitempty"`

	// Violations are the rules that failed any step.
	Violations []string `json:"violations,omitempty"`
	RunErrors  []string `json:"mishaps,omitempty"`
	// OutOfReach says what the stored measurements lack for the target.
	OutOfReach []string `json:"outOfReach,omitempty"`
	Notes      []string `json:"notes,omitempty"`
	// PerPod is the measured pod's requests and overhead. QuotaRoom is the pods that ResourceQuotas admit, or zero with none.
	PerPod    room.Resources `json:"perPod,omitzero"`
	QuotaRoom int            `json:"quotaRoom,omitempty"`
	// VM is the measured pod's. Background counts the pods that stayed on the nodes of a type during each step.
	VM          room.VM           `json:"vm,omitzero"`
	Background  int               `json:"background,omitempty"`
	Thresholds  []string          `json:"thresholds"`
	JobDuration model.Duration    `json:"jobDuration"`
	Command     string            `json:"command"`
	Environment model.Environment `json:"environment"`
}

// Classes returns the result of each class, beginning with c itself.
func (c *Capacity) Classes() []*Capacity {
	classes := []*Capacity{c}
	for i := range c.Versus {
		classes = append(classes, &c.Versus[i])
	}
	return classes
}

// NodeType is the result for nodes of one type.
type NodeType struct {
	Name  string   `json:"name"`
	Nodes []string `json:"nodes"`
	MaxRate
	// Threshold is the one that was derived from the idle start, where none was given.
	Threshold string   `json:"threshold,omitempty"`
	Wave      *MaxWave `json:"wave,omitempty"`
	// Unevenness names the nodes that got too few of the last confirmed step's pods.
	Unevenness []string  `json:"unevenness,omitempty"`
	Density    *Density  `json:"density,omitempty"`
	Overhead   *Overhead `json:"overhead,omitempty"`
	Room       *NodeRoom `json:"room,omitempty"`
	// AdvisedRoom is Room with the settings of values.yaml.
	AdvisedRoom *NodeRoom `json:"advisedRoom,omitempty"`
	Sizing      *Sizing   `json:"sizing,omitempty"`
}

// NodeRoom is how many of the measured pods a node holds. Memory is in bytes.
type NodeRoom struct {
	// Pods fit even if every guest touches all of its memory. Scheduled is how many the scheduler would place.
	Pods             int        `json:"pods"`
	BoundBy          room.Bound `json:"boundBy"`
	Scheduled        int        `json:"scheduled"`
	ScheduledBoundBy room.Bound `json:"scheduledBoundBy"`
	// MaxPods is the kubelet's setting that admits just Pods beside the DaemonSets.
	MaxPods     int   `json:"maxPods"`
	Allocatable int64 `json:"allocatableBytes"`

	// The rest is zero where the VM's size is not known. FullPod is what a pod then takes of Allocatable,
	// and PodFixed the overhead with which the scheduler would count that, if the pod requested its limit.
	VMMemory int64 `json:"vmMemoryBytes,omitempty"`
	FullPod  int64 `json:"fullPodBytes,omitempty"`
	PodFixed int64 `json:"podFixedBytes,omitempty"`
	// RequestsTooLittle is true if the pod requests less memory than its limit.
	RequestsTooLittle bool `json:"requestsTooLittle,omitempty"`
	// Backing is what the node has free of the VM's backing. PodsWithMoreBacking fit if it has enough.
	Backing             int64 `json:"backingBytes,omitempty"`
	BackingIsAssumed    bool  `json:"backingIsAssumed,omitempty"`
	PodsWithMoreBacking int   `json:"podsWithMoreBacking,omitempty"`
}

// MaxRate is the outcome of a search for the highest rate.
type MaxRate struct {
	// MaxSustainedQPS is nil where no rate was sustained: that is not a capacity of zero.
	MaxSustainedQPS *float64 `json:"maxSustainedQps"`
	PerNodeQPS      *float64 `json:"perNodeQps"`
	// UpToQPS, where set, makes the answer a range.
	UpToQPS float64 `json:"upToQps,omitempty"`
	SearchOutcome
}

// MaxWave is the outcome of a search for the largest wave whose pods are all ready in time.
type MaxWave struct {
	ReadyWithin model.Duration `json:"readyWithin"`
	// Pods is nil where not even one pod was in time. UpToPods, where set, makes the answer a range.
	Pods     *int     `json:"pods"`
	PerNode  *float64 `json:"perNode"`
	UpToPods int      `json:"upToPods,omitempty"`
	SearchOutcome
}

// SearchOutcome says what kind of answer a search gave.
type SearchOutcome struct {
	// AtLeast says that the nodes were not the bottleneck, so they may sustain more.
	AtLeast   bool `json:"atLeast"`
	Confirmed bool `json:"confirmed"`
	// Disturbed says that steps contradicted each other. The answer is still Confirmed if their repeats agreed.
	Disturbed bool        `json:"disturbed,omitempty"`
	LimitedBy Limit       `json:"limitedBy"`
	Reason    string      `json:"reason"`
	GaveOut   *Bottleneck `json:"gaveOut,omitempty"`
	// Best is the highest sustained step, and UpperLevel the top of its range, if it has one.
	Best       *SizeStep `json:"-"`
	UpperLevel float64   `json:"-"`
}

// Density is how many long-lived pods a node took.
type Density struct {
	PodsPerNode int `json:"podsPerNode"`
	// Full says that the nodes could fit no more pods. Otherwise Reason says what ended the fill.
	Full    bool        `json:"full"`
	Failed  bool        `json:"failed"`
	Reason  string      `json:"reason"`
	GaveOut *Bottleneck `json:"gaveOut,omitempty"`
	// Load is what the pods did, and empty if they slept or were a user's.
	Load  model.BackgroundLoad `json:"load,omitempty"`
	Curve []DensityPoint       `json:"curve"`
	// MemoryPerPod is the rise in the nodes' working set for each pod, with --node-checks.
	MemoryPerPod int64 `json:"memoryPerPodBytes,omitempty"`
	// SandboxCost is what the pods' processes took on their hosts, with --node-agent.
	SandboxCost model.Cost `json:"sandboxCost,omitzero"`
}

// DensityPoint is the start latency of the pods that brought a node up to that many.
type DensityPoint struct {
	PodsPerNode int     `json:"podsPerNode"`
	StartP50Ms  float64 `json:"startP50Ms"`
	StartMaxMs  float64 `json:"startMaxMs"`
}

// Phase is a step's part in the search.
type Phase string

// The phases, in order.
const (
	PhaseIdle   Phase = "idle"
	PhaseRaise  Phase = "raise"
	PhaseNarrow Phase = "narrow"
	// PhaseRecheck tries the lowest failed step again, and PhaseConfirm the highest sustained one.
	PhaseRecheck Phase = "recheck"
	PhaseConfirm Phase = "confirm"
	// PhaseRepeat is for steps that contradict each other.
	PhaseRepeat Phase = "repeat"
	// PhaseDensity is shown while it runs, and is not among the steps.
	PhaseDensity Phase = "density"
)

// SizeStep is one rate or one wave, which is then drained.
type SizeStep struct {
	NodeType string  `json:"nodeType"`
	Phase    Phase   `json:"phase"`
	QPS      float64 `json:"qps"`
	Seconds  float64 `json:"seconds"`
	// Burst is the size of a wave. ReadyMs is when its last pod was ready, and zero if one never was.
	Burst   int     `json:"burst,omitempty"`
	ReadyMs float64 `json:"readyMs,omitempty"`

	Sustained bool        `json:"sustained"`
	Abandoned bool        `json:"abandoned,omitempty"`
	LimitedBy Limit       `json:"limitedBy,omitempty"`
	Reason    string      `json:"reason,omitempty"`
	GaveOut   *Bottleneck `json:"gaveOut,omitempty"`

	// These are of the pods after the warm-up. Teardown is from a job's end until its pod is gone.
	Pods           int     `json:"pods"`
	StartP50Ms     float64 `json:"startP50Ms"`
	StartP99Ms     float64 `json:"startP99Ms"`
	MeanStartMs    float64 `json:"meanStartMs"`
	MeanTeardownMs float64 `json:"meanTeardownMs"`
}

// Load describes what the step sent.
func (s *SizeStep) Load() string {
	switch {
	case s.Phase == PhaseIdle:
		return "one by one"
	case s.Burst > 0:
		return fmt.Sprint("a wave of ", s.Burst)
	}
	return Number(s.QPS) + " pods/s"
}

// The bounds on a pool other than a node's allocatable resources.
const (
	BoundByStartRate room.Bound = "start-rate"
	// BoundByWave is the size of the wave that a node starts in time.
	BoundByWave  room.Bound = "wave"
	BoundByQuota room.Bound = "quota"
	// BoundByDensity is a node that failed to start a pod before it was full.
	BoundByDensity room.Bound = "density"
)

// Demand is the input of a sizing.
type Demand struct {
	TargetQPS       float64 `json:"targetQps"`
	JobSeconds      float64 `json:"jobSeconds"`
	StartSeconds    float64 `json:"startSeconds"`
	TeardownSeconds float64 `json:"teardownSeconds"`
	PerNodeQPS      float64 `json:"perNodeQps"`

	// A wave of TargetBurst comes on top of the rate. PerNodeBurst is the largest that a node has ready in time.
	TargetBurst        int     `json:"targetBurst,omitempty"`
	ReadyWithinSeconds float64 `json:"readyWithinSeconds,omitempty"`
	PerNodeBurst       float64 `json:"perNodeBurst,omitempty"`
	// WaveSlack is the share of the deadline that such a wave leaves over, where it was not the node's own limit.
	WaveSlack float64 `json:"waveSlack,omitempty"`

	// PerPod includes the RuntimeClass's overhead. Allocatable is zero where nodes cannot be read.
	PerPod      room.Resources `json:"perPod"`
	Allocatable room.Resources `json:"allocatable"`
	DaemonSets  room.Resources `json:"daemonSets"`
	// SandboxMemory is what a pod was measured to take. It counts where it is more than PerPod declares.
	SandboxMemory int64 `json:"sandboxMemoryBytes,omitempty"`
	// VMLimit is the pods whose VMs fit, where VMBound says that those are fewer than the scheduler would place.
	VMLimit int        `json:"vmLimit,omitempty"`
	VMBound room.Bound `json:"vmBound,omitempty"`
	// DensityLimit and QuotaRoom are zero where there is none, unless DensityFailed.
	DensityFailed bool `json:"densityFailed,omitempty"`
	DensityLimit  int  `json:"densityLimit,omitempty"`
	QuotaRoom     int  `json:"quotaRoom,omitempty"`

	Headroom float64 `json:"headroom"`
	Spare    int     `json:"spare"`
}

// ReadyWithin is the wave's deadline.
func (d *Demand) ReadyWithin() time.Duration {
	return time.Duration(math.Round(d.ReadyWithinSeconds * float64(time.Second)))
}

// Sizing is the nodes that a demand needs, with the intermediate results.
type Sizing struct {
	Demand
	PodsInFlight int        `json:"podsInFlight"`
	PodsPerNode  int        `json:"podsPerNode"`
	RoomBound    room.Bound `json:"roomBound,omitempty"`
	NodesForRoom int        `json:"nodesForRoom"`
	NodesForRate int        `json:"nodesForRate"`
	NodesForWave int        `json:"nodesForWave,omitempty"`
	// NodesForStarts covers both: they share the nodes' time.
	NodesForStarts int `json:"nodesForStarts,omitempty"`
	// BareNodes is before headroom and spares.
	BareNodes   int        `json:"bareNodes"`
	NodesNeeded int        `json:"nodesNeeded"`
	BoundBy     room.Bound `json:"boundBy"`
	// NodesAtBest, where set, is what the top of a disturbed measurement's range would need.
	NodesAtBest int `json:"nodesAtBest,omitempty"`
	// FewerMayDo says that the sizing uses a lower bound, since the nodes' own limit was not reached.
	FewerMayDo bool `json:"fewerMayDo,omitempty"`
	// WaveSource says where PerNodeBurst is from.
	WaveSource string `json:"waveSource,omitempty"`
}
