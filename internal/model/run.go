package model

// RunInfo is what a run was asked to do, and where. It opens a recording, beside the JudgeConfig.
type RunInfo struct {
	Kind RunKind `json:"kind"`
	// RecordedKind is the command that made a recording, where Kind is Verify.
	RecordedKind RunKind `json:"-"`
	Seed         int64   `json:"seed"`
	Shard        *Shard  `json:"shard,omitempty"`
	// QPS is the requested rate. A closed-loop load has none.
	QPS              float64           `json:"qps,omitempty"`
	Thresholds       []string          `json:"thresholds,omitempty"`
	Sandbox          Sandbox           `json:"sandbox"`
	SkippedScenarios map[string]string `json:"skippedScenarios,omitempty"`
	Notes            []string          `json:"notes,omitempty"`
	Settings         Settings          `json:"settings"`
	Environment      Environment       `json:"environment"`
}

// RunKind is the command that gave a result.
type RunKind string

// The kinds of result.
const (
	Churn  RunKind = "churn"
	Check  RunKind = "check"
	Verify RunKind = "verify"
	Repro  RunKind = "repro"
	// The pods of Explore are chosen by what earlier ones showed, so its result has counts, and no rate or latency.
	Explore RunKind = "explore"
)

// IsClosedLoop reports whether the command sends pods as fast as earlier ones end, and has no rate to keep.
func (k RunKind) IsClosedLoop() bool { return k == Check || k == Explore }

// Sandbox says where the canary pod ran.
type Sandbox string

// The sandboxes.
const (
	InVM           Sandbox = "vm"
	OnHost         Sandbox = "host"
	UnknownSandbox Sandbox = "unknown"
	// NoSandbox says that kwok simulates every node, so that nothing runs.
	NoSandbox Sandbox = "none"
)

// Shard is one of several processes that share a run.
type Shard struct {
	// Index counts from 0.
	Index int `json:"index"`
	Of    int `json:"of"`
}

// LimitSource says what set the in-flight limit.
type LimitSource string

// The sources of the in-flight limit.
const (
	LimitFromNodes LimitSource = "nodes"
	// LimitFromVMs is the nodes' memory, where the pods' VMs could fill it before the scheduler finds them full.
	LimitFromVMs     LimitSource = "vms"
	LimitFromQuota   LimitSource = "quota"
	LimitFromFlag    LimitSource = "flag"
	LimitFromDefault LimitSource = "default"
)

// Settings are what a run was asked to do.
type Settings struct {
	// Command repeats the run.
	Command     string      `json:"command"`
	Duration    Duration    `json:"duration,omitempty"`
	Count       int         `json:"count,omitempty"`
	Workers     int         `json:"workers,omitempty"`
	MaxInFlight int         `json:"maxInFlight,omitempty"`
	LimitSource LimitSource `json:"capSource,omitempty"`
	DeleteAfter string      `json:"deleteAfter,omitempty"`
	Shape       Shape       `json:"shape,omitzero"`
	// AutoRate is set by --qps auto.
	AutoRate *AutoRate `json:"autoRate,omitempty"`
	// Keep is nil unless --keep was given.
	Keep  *float64 `json:"keep,omitempty"`
	Mix   []Share  `json:"mix,omitempty"`
	Image string   `json:"image,omitempty"`
	// Annotations has each KEY=VALUE of --annotation, without the values that may be secret.
	Annotations   []string `json:"annotations,omitempty"`
	StartTimeout  Duration `json:"startTimeout,omitempty"`
	DeleteTimeout Duration `json:"deleteTimeout,omitempty"`
	Window        Duration `json:"window,omitempty"`
	MinRate       float64  `json:"minRate,omitempty"`
	// RequireVM says that a Kata class must run its pods in a VM for the run to pass.
	RequireVM bool `json:"requireVM,omitempty"`
	// Allow is, by rule, the highest rate that does not fail the run.
	Allow map[string]float64 `json:"allow,omitempty"`
	// Known has the entries of --known.
	Known []KnownIssue `json:"known,omitempty"`
	// Chaos is the share of pods that each fault is planned for. It is zero for a fault that only a scenario has.
	Chaos map[Fault]float64 `json:"chaos,omitempty"`
	// ChaosStages has the stage of each fault that is aimed at only one.
	ChaosStages map[Fault]FaultStage `json:"chaosStages,omitempty"`
	// Wear is each action's rate, per second and over all background pods.
	Wear           map[WearAction]float64 `json:"wear,omitempty"`
	BackgroundLoad BackgroundLoad         `json:"backgroundLoad,omitempty"`
	// RestartEvery is by daemon.
	RestartEvery map[string]Duration `json:"restartEvery,omitempty"`
}

// Share is a scenario's part of the mix, from 0 to 1.
type Share struct {
	Scenario string  `json:"scenario"`
	Share    float64 `json:"share"`
}
