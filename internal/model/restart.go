package model

// The daemons whose restarts a census sees, and that --restart-every can restart.
const (
	RuntimeDaemon = "runtime"
	KubeletDaemon = "kubelet"
)

// Daemons lists them.
var Daemons = []string{RuntimeDaemon, KubeletDaemon}

// Restart is a daemon that has a new process.
type Restart struct {
	Daemon  string `json:"daemon"`
	Program string `json:"program"`
	// Age is that of the new process.
	Age Duration `json:"age"`
}

// PlannedRestart is one restart of --restart-every. It is observed before the kill, and again when it is over.
type PlannedRestart struct {
	Node    string `json:"node"`
	Daemon  string `json:"daemon"`
	Program string `json:"program"`
	// WithKubelet says that the kubelet's unit depends on the runtime's, so that systemd restarts both.
	WithKubelet bool `json:"withKubelet,omitempty"`
	// Pods counts the run's pods on the node before the kill.
	Pods map[FaultStage]int `json:"pods,omitempty"`

	Outcome RestartOutcome `json:"outcome,omitempty"`
	// Recovery is from the kill until an exec went through the kubelet and the runtime again.
	Recovery Duration `json:"recovery,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// RestartOutcome is how a planned restart ended.
type RestartOutcome string

// The outcomes.
const (
	Recovered    RestartOutcome = "recovered"
	NotRecovered RestartOutcome = "not-recovered"
	// NotKilled means that the daemon still has its old process.
	NotKilled RestartOutcome = "not-killed"
)
