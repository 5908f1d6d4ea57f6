package model

// WearAction is something that --wear does to the background pods, again and again.
type WearAction string

// The actions. Each has a latency of its name.
const (
	WearExec    WearAction = "exec"
	WearRestart WearAction = "restart"
	WearLogs    WearAction = "logs"
)

// WearActions lists them in the order of a report.
var WearActions = []WearAction{WearExec, WearRestart, WearLogs}

// Noun names one such action.
func (a WearAction) Noun() string {
	if a == WearLogs {
		return "log read"
	}
	return string(a)
}

// WearResult is the outcome of one action. At most one of Wrong and Error is set.
type WearResult struct {
	Action WearAction `json:"action"`
	// Took is zero where it is no sample of the latency.
	Took Duration `json:"took,omitempty"`
	// Wrong says what was wrong with the answer, and Error why the runtime gave none.
	Wrong string `json:"wrong,omitempty"`
	Error string `json:"error,omitempty"`
}

// BackgroundLoad is the work that keeps the background pods' guests busy.
type BackgroundLoad string

// The kinds of work.
const (
	CPULoad    BackgroundLoad = "cpu"
	MemoryLoad BackgroundLoad = "memory"
	IOLoad     BackgroundLoad = "io"
)

// BackgroundLoads lists them.
var BackgroundLoads = []BackgroundLoad{CPULoad, MemoryLoad, IOLoad}
