package capacity

import (
	"math"

	"podchurn/internal/result"
	"podchurn/internal/room"
)

// ceil forgives the last bit of a float, so that 20 x 100.0000000001 is not 2,001 pods.
func ceil(value float64) int { return int(min(math.Ceil(value-1e-6), maxCount)) }

// maxCount is where counts of pods and nodes stop, so that none overflows. No target that the flags allow comes near it.
const maxCount = 1e15

// isAbsurd reports whether the sizing rests on a figure that no measurement gives.
func isAbsurd(s *result.Sizing) bool {
	isNegative := s.StartSeconds < 0 || s.TeardownSeconds < 0 || s.JobSeconds < 0
	return isNegative || s.PodsInFlight >= maxCount || s.NodesNeeded >= maxCount
}

// taken is the room that one pod takes.
func taken(d *result.Demand) room.Resources {
	return d.PerPod.Max(room.Resources{Memory: d.SandboxMemory})
}

// Size applies Little's law: pods in flight are the rate times the time that each stays. A wave is in flight whole.
func Size(d result.Demand) result.Sizing {
	s := result.Sizing{Demand: d, BoundBy: result.BoundByStartRate}
	s.PodsInFlight = ceil(d.TargetQPS*(d.JobSeconds+d.StartSeconds+d.TeardownSeconds)) + d.TargetBurst
	var forRate, forWave float64
	if d.TargetQPS > 0 {
		forRate = d.TargetQPS / d.PerNodeQPS
	}
	if d.TargetBurst > 0 {
		forWave = float64(d.TargetBurst) / d.PerNodeBurst
	}
	if s.NodesForRate, s.NodesForWave, s.NodesForStarts = ceil(forRate), ceil(forWave), ceil(max(forWave, forRate+forWave*(1-d.WaveSlack))); forWave > forRate {
		s.BoundBy = result.BoundByWave
	}
	if d.Allocatable.Pods > 0 {
		s.PodsPerNode, s.RoomBound = d.Allocatable.Minus(d.DaemonSets).Fits(taken(&d))
	}
	if d.DensityLimit > 0 && (s.PodsPerNode == 0 || d.DensityLimit < s.PodsPerNode) {
		s.PodsPerNode, s.RoomBound = d.DensityLimit, result.BoundByDensity
	}
	if s.PodsPerNode > 0 {
		s.NodesForRoom = ceil(float64(s.PodsInFlight) / float64(s.PodsPerNode))
	}
	if s.NodesForRoom >= s.NodesForStarts {
		s.BoundBy = s.RoomBound
	}
	if d.QuotaRoom > 0 && d.QuotaRoom < s.PodsInFlight {
		s.BoundBy = result.BoundByQuota
	}
	s.BareNodes = max(s.NodesForRoom, s.NodesForStarts)
	s.NodesNeeded = ceil(float64(s.BareNodes)*(1+d.Headroom)) + d.Spare
	return s
}
