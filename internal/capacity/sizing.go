package capacity

import (
	"math"

	"podchurn/internal/room"
)

// What can bind a pool, beside what runs out on a node.
const (
	StartRate room.Bound = "start-rate"
	Quota     room.Bound = "quota"
	// MeasuredDensity is a node that failed to start a pod before it was full.
	MeasuredDensity room.Bound = "density"
)

// Demand is the input of a sizing.
type Demand struct {
	TargetQPS       float64 `json:"targetQps"`
	JobSeconds      float64 `json:"jobSeconds"`
	StartSeconds    float64 `json:"startSeconds"`
	TeardownSeconds float64 `json:"teardownSeconds"`
	PerNodeQPS      float64 `json:"perNodeQps"`

	// PerPod includes the RuntimeClass's overhead. Allocatable is zero where nodes cannot be read.
	PerPod      room.Resources `json:"perPod"`
	Allocatable room.Resources `json:"allocatable"`
	DaemonSets  room.Resources `json:"daemonSets"`
	// SandboxMemory is what a pod was measured to take. It counts where it is more than PerPod declares.
	SandboxMemory int64 `json:"sandboxMemoryBytes,omitempty"`
	// DensityLimit and QuotaRoom are zero where there is none.
	DensityLimit int `json:"densityLimit,omitempty"`
	QuotaRoom    int `json:"quotaRoom,omitempty"`

	Headroom float64 `json:"headroom"`
	Spare    int     `json:"spare"`
}

// Sizing is the nodes that a demand needs, with the working.
type Sizing struct {
	Demand
	PodsInFlight int        `json:"podsInFlight"`
	PodsPerNode  int        `json:"podsPerNode"`
	RoomBound    room.Bound `json:"roomBound,omitempty"`
	NodesForRoom int        `json:"nodesForRoom"`
	NodesForRate int        `json:"nodesForRate"`
	// BareNodes is before headroom and spares.
	BareNodes   int        `json:"bareNodes"`
	NodesNeeded int        `json:"nodesNeeded"`
	BoundBy     room.Bound `json:"boundBy"`
}

// ceil forgives the last bit of a float, so that 20 x 100.0000000001 is not 2,001 pods.
func ceil(value float64) int { return int(math.Ceil(value - 1e-6)) }

// Size applies Little's law: pods in flight are the rate times the time that each stays.
func (d Demand) Size() Sizing {
	s := Sizing{Demand: d, BoundBy: StartRate}
	s.PodsInFlight = ceil(d.TargetQPS * (d.JobSeconds + d.StartSeconds + d.TeardownSeconds))
	s.NodesForRate = ceil(d.TargetQPS / d.PerNodeQPS)
	if d.Allocatable.Pods > 0 {
		s.PodsPerNode, s.RoomBound = d.Allocatable.Minus(d.DaemonSets).Fits(d.PerPod.Max(room.Resources{Memory: d.SandboxMemory}))
	}
	if d.DensityLimit > 0 && (s.PodsPerNode == 0 || d.DensityLimit < s.PodsPerNode) {
		s.PodsPerNode, s.RoomBound = d.DensityLimit, MeasuredDensity
	}
	if s.PodsPerNode > 0 {
		s.NodesForRoom = ceil(float64(s.PodsInFlight) / float64(s.PodsPerNode))
	}
	if s.NodesForRoom >= s.NodesForRate {
		s.BoundBy = s.RoomBound
	}
	if d.QuotaRoom > 0 && d.QuotaRoom < s.PodsInFlight {
		s.BoundBy = Quota
	}
	s.BareNodes = max(s.NodesForRoom, s.NodesForRate)
	s.NodesNeeded = ceil(float64(s.BareNodes)*(1+d.Headroom)) + d.Spare
	return s
}
