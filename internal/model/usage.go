package model

import "k8s.io/apimachinery/pkg/types"

// Component is a long-lived process whose use of resources is followed. Those of a sandbox are named as their ResourceKind.
type Component string

// The components that are no ResourceKind.
const (
	GuestAgent       Component = "kata-agent"
	RuntimeComponent Component = RuntimeDaemon
	KubeletComponent Component = KubeletDaemon
)

// Gauge is a resource that a process uses more or less of.
type Gauge string

// The gauges. Memory is in bytes.
const (
	Descriptors Gauge = "descriptors"
	Threads     Gauge = "threads"
	Memory      Gauge = "memory"
	Mounts      Gauge = "mounts"
)

// Gauges lists them in the order of a report.
var Gauges = []Gauge{Descriptors, Threads, Memory, Mounts}

// Noun is the gauge's name in a sentence.
func (g Gauge) Noun() string {
	if g == Descriptors {
		return "file descriptors"
	}
	return string(g)
}

// UsageSample is what a node's long-lived processes use at one moment.
type UsageSample struct {
	Node string `json:"node"`
	// Sandboxes counts all that the node has, other people's too.
	Sandboxes int     `json:"sandboxes"`
	Usages    []Usage `json:"usages"`
	// GuestError says why the shims' metrics gave no figures of kata-agent.
	GuestError string `json:"guestError,omitempty"`
}

// Usage adds up the processes of one component. Pod is empty for a daemon.
type Usage struct {
	Component Component `json:"component"`
	Pod       types.UID `json:"pod,omitempty"`
	// PID is that of the oldest. It is zero for kata-agent.
	PID int `json:"pid,omitempty"`
	// Values has the gauges that could be read. Limits has the value at which one runs out, where that is known.
	Values map[Gauge]int64 `json:"values"`
	Limits map[Gauge]int64 `json:"limits,omitempty"`
}

// Growth is one gauge of one kind of component on a node. Its figures are of the process in which it rose fastest.
type Growth struct {
	Node      string    `json:"node"`
	Component Component `json:"component"`
	Gauge     Gauge     `json:"gauge"`
	// Tested counts the processes whose series was tested, and Grew those that tripped resource-growth.
	Tested int    `json:"tested"`
	Grew   int    `json:"grew"`
	Pod    string `json:"pod,omitempty"`
	// First and Last are its level after the warm-up, and at the end.
	First float64 `json:"first"`
	Last  float64 `json:"last"`
	// PerHour is the slope between them, with 95% bounds.
	PerHour float64 `json:"perHour"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
	// Points is the series of one that grew.
	Points []GaugePoint `json:"points,omitempty"`
}

// GaugePoint is a gauge's value, that many seconds after the load began.
type GaugePoint struct {
	Seconds float64 `json:"seconds"`
	Value   float64 `json:"value"`
}
