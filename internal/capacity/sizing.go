package capacity

import (
	"math"

	"podchurn/internal/result"
	"podchurn/internal/room"
)

// ceil tolerates rounding errors, so that 20 x 100.0000000001 is not 2,001 pods.
func ceil(value float64) int { return int(min(math.Ceil(value-1e-6), maxCount)) }

// maxCount caps counts of pods and nodes, so that none overflows. No target that the flags allow comes near it.
const maxCount = 1e15

// isOutOfRange reports whether the sizing uses a value that no measurement can give.
func isOutOfRange(s *result.Sizing) bool {
	isNegative := s.StartSeconds < 0 || s.TeardownSeconds < 0 || s.JobSeconds < 0
	return isNegative || s.PodsInFlight >= maxCount || s.NodesNeeded >= maxCount
}

// podFootprint is the pod's requests, with its measured memory where that is higher.
func podFootprint(d *result.Demand) room.Resources {
	return d.PerPod.Max(room.Resources{Memory: d.SandboxMemory})
}

// podsPerNode is zero where nothing is known of it.
func podsPerNode(d *result.Demand) (pods int, bound room.Bound) {
	if d.Allocatable.Pods > 0 {
		pods, bound = d.Allocatable.Minus(d.DaemonSets).Fits(podFootprint(d))
	}
	if d.VMBound != "" && d.VMLimit < pods {
		pods, bound = d.VMLimit, d.VMBound
	}
	if (d.DensityLimit > 0 || d.DensityFailed) && (bound == "" || d.DensityLimit < pods) {
		return d.DensityLimit, result.BoundByDensity
	}
	return pods, bound
}

// computeSizing applies Little's law: pods in flight are the rate times a pod's lifetime. All pods of a wave are in flight at once.
func computeSizing(d result.Demand) result.Sizing {
	s := result.Sizing{Demand: d, BoundBy: result.BoundByStartRate}
	s.PodsInFlight = ceil(d.TargetQPS*(d.JobSeconds+d.StartSeconds+d.TeardownSeconds)) + d.TargetBurst
	var forRate, forWave float64
	if d.TargetQPS > 0 {
		forRate = d.TargetQPS / d.PerNodeQPS
	}
	if d.TargetBurst > 0 {
		forWave = float64(d.TargetBurst) / d.PerNodeBurst
	}
	s.NodesForRate = ceil(forRate)
	s.NodesForWave = ceil(forWave)
	s.NodesForStarts = ceil(max(forWave, forRate+forWave*(1-d.WaveSlack)))
	if forWave > forRate {
		s.BoundBy = result.BoundByWave
	}
	s.PodsPerNode, s.RoomBound = podsPerNode(&d)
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
