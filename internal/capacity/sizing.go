package capacity

import (
	"math"
	"time"

	"podchurn/internal/room"
)

// What can bind a pool, beside what runs out on a node.
const (
	StartRate room.Bound = "start-rate"
	// Wave is the size of the wave that a node starts in time.
	Wave  room.Bound = "wave"
	Quota room.Bound = "quota"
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
	// DensityLimit and QuotaRoom are zero where there is none.
	DensityLimit int `json:"densityLimit,omitempty"`
	QuotaRoom    int `json:"quotaRoom,omitempty"`

	Headroom float64 `json:"headroom"`
	Spare    int     `json:"spare"`
}

func (d *Demand) readyWithin() time.Duration {
	return time.Duration(math.Round(d.ReadyWithinSeconds * float64(time.Second)))
}

// Sizing is the nodes that a demand needs, with the working.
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
	// FewerMayDo says that the answer rests on a figure that was not the nodes' own limit.
	FewerMayDo bool `json:"fewerMayDo,omitempty"`
	// WaveSource says where PerNodeBurst is from.
	WaveSource string `json:"waveSource,omitempty"`
}

// ceil forgives the last bit of a float, so that 20 x 100.0000000001 is not 2,001 pods.
func ceil(value float64) int { return int(min(math.Ceil(value-1e-6), maxCount)) }

// maxCount is where counts of pods and nodes stop, so that none overflows. No target that the flags allow comes near it.
const maxCount = 1e15

// isAbsurd reports whether the sizing rests on a figure that no measurement gives.
func (s *Sizing) isAbsurd() bool {
	isNegative := s.StartSeconds < 0 || s.TeardownSeconds < 0 || s.JobSeconds < 0
	return isNegative || s.PodsInFlight >= maxCount || s.NodesNeeded >= maxCount
}

// taken is the room that one pod takes.
func (d *Demand) taken() room.Resources { return d.PerPod.Max(room.Resources{Memory: d.SandboxMemory}) }

// Size applies Little's law: pods in flight are the rate times the time that each stays. A wave is in flight whole.
func (d Demand) Size() Sizing {
	s := Sizing{Demand: d, BoundBy: StartRate}
	s.PodsInFlight = ceil(d.TargetQPS*(d.JobSeconds+d.StartSeconds+d.TeardownSeconds)) + d.TargetBurst
	var forRate, forWave float64
	if d.TargetQPS > 0 {
		forRate = d.TargetQPS / d.PerNodeQPS
	}
	if d.TargetBurst > 0 {
		forWave = float64(d.TargetBurst) / d.PerNodeBurst
	}
	if s.NodesForRate, s.NodesForWave, s.NodesForStarts = ceil(forRate), ceil(forWave), ceil(max(forWave, forRate+forWave*(1-d.WaveSlack))); forWave > forRate {
		s.BoundBy = Wave
	}
	if d.Allocatable.Pods > 0 {
		s.PodsPerNode, s.RoomBound = d.Allocatable.Minus(d.DaemonSets).Fits(d.taken())
	}
	if d.DensityLimit > 0 && (s.PodsPerNode == 0 || d.DensityLimit < s.PodsPerNode) {
		s.PodsPerNode, s.RoomBound = d.DensityLimit, MeasuredDensity
	}
	if s.PodsPerNode > 0 {
		s.NodesForRoom = ceil(float64(s.PodsInFlight) / float64(s.PodsPerNode))
	}
	if s.NodesForRoom >= s.NodesForStarts {
		s.BoundBy = s.RoomBound
	}
	if d.QuotaRoom > 0 && d.QuotaRoom < s.PodsInFlight {
		s.BoundBy = Quota
	}
	s.BareNodes = max(s.NodesForRoom, s.NodesForStarts)
	s.NodesNeeded = ceil(float64(s.BareNodes)*(1+d.Headroom)) + d.Spare
	return s
}
