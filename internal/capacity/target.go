package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// This file answers a target from what an Answer stores, so that a live search and "size --from" agree.

// SizeFor works out the nodes of each type that a target needs, and concludes.
func SizeFor(a *result.Capacity, target result.Demand) {
	a.OutOfReach, target.PerPod, target.QuotaRoom = nil, a.PerPod, a.QuotaRoom
	for i := range a.NodeTypes {
		t := &a.NodeTypes[i]
		if t.Sizing = nil; target.TargetQPS > 0 || target.TargetBurst > 0 {
			known := len(a.OutOfReach)
			if t.Sizing = size(a, t, target); t.Sizing == nil && len(a.OutOfReach) == known && isConfirmed(t) {
				fallsShort(a, t, "figures are missing from %s; fetch it again from where the run left it", result.SizeFile)
			}
		}
	}
	Conclude(a)
}

func fallsShort(a *result.Capacity, t *result.NodeType, format string, args ...any) {
	a.OutOfReach = append(a.OutOfReach, fmt.Sprintf("the measurements of %s do not reach that far: ", t.Name)+fmt.Sprintf(format, args...))
}

// size returns nil where a figure is missing.
func size(a *result.Capacity, t *result.NodeType, d result.Demand) *result.Sizing {
	if addRoom(a, t, &d); len(t.Nodes) == 0 {
		return nil
	}
	if d.PerPod.IsNegative() {
		fallsShort(a, t, "%s says that a pod takes less than nothing; pass --requests", result.SizeFile)
		return nil
	}
	for i := range a.Environment.Nodes {
		node := &a.Environment.Nodes[i]
		if node.Allocatable.IsNegative() || node.DaemonSets.IsNegative() {
			fallsShort(a, t, "%s has a negative amount for node %s; fetch it again from where the run left it", result.SizeFile, node.Name)
			return nil
		}
	}
	if name := d.Allocatable.Lacks(d.PerPod); name != "" && d.Allocatable.Pods > 0 {
		fallsShort(a, t, "they do not say how much %s a node has; measure again with it in --requests", name)
		return nil
	} else if fits, bound := d.Allocatable.Minus(d.DaemonSets).Fits(taken(&d)); fits == 0 && d.Allocatable.Pods > 0 {
		fallsShort(a, t, "such a node has too little %s for one pod", bound)
		return nil
	}
	var wave waveFigure
	best := d
	if d.TargetQPS > 0 {
		step := bestStep(a, t)
		if step == nil || *t.PerNodeQPS <= 0 {
			if t.LimitedBy == result.LimitNotMeasured {
				fallsShort(a, t, "no rate was measured; run size with --target-qps on the cluster")
			}
			return nil
		}
		d.PerNodeQPS, d.StartSeconds, d.TeardownSeconds = *t.PerNodeQPS, step.MeanStartMs/1000, step.MeanTeardownMs/1000
		best = d
		best.PerNodeQPS = max(d.PerNodeQPS, t.UpToQPS/float64(len(t.Nodes)))
	}
	if d.TargetBurst > 0 {
		if wave = waveFor(a, t, &d); wave.pods <= 0 {
			return nil
		}
		d.WaveSlack, best.WaveSlack = wave.slack, wave.slack
		d.PerNodeBurst, best.PerNodeBurst = wave.pods/float64(len(t.Nodes)), max(wave.pods, wave.upTo)/float64(len(t.Nodes))
	}
	s := Size(d)
	if isAbsurd(&s) {
		fallsShort(a, t, "figures in %s are out of range; fetch it again from where the run left it", result.SizeFile)
		return nil
	}
	byRoom := max(s.NodesForRoom, 1)
	waveBinds := wave.atLeast && s.NodesForWave > byRoom
	s.WaveSource, s.FewerMayDo = wave.source, waveBinds || d.TargetQPS > 0 && t.AtLeast && s.BareNodes > byRoom
	if atBest := Size(best).NodesNeeded; atBest < s.NodesNeeded {
		s.NodesAtBest = atBest
	}
	if wave.gap != "" && waveBinds {
		fallsShort(a, t, "%s; run size with this target on the cluster", wave.gap)
	}
	return &s
}

func addRoom(a *result.Capacity, t *result.NodeType, d *result.Demand) {
	for i := range a.Environment.Nodes {
		if node := &a.Environment.Nodes[i]; slices.Contains(t.Nodes, node.Name) {
			d.Allocatable, d.DaemonSets = node.Allocatable, d.DaemonSets.Max(node.DaemonSets)
		}
	}
	if density := t.Density; density != nil {
		if d.SandboxMemory = density.SandboxCost.PerSandbox(); density.Failed {
			d.DensityLimit = density.PodsPerNode
		}
	}
}

// bestStep is the last that sustained the type's rate.
func bestStep(a *result.Capacity, t *result.NodeType) (best *result.SizeStep) {
	for i := range a.Steps {
		if step := &a.Steps[i]; step.NodeType == t.Name && step.Sustained && t.MaxSustainedQPS != nil && t.PerNodeQPS != nil && step.QPS == *t.MaxSustainedQPS {
			best = step
		}
	}
	return best
}

// waveFigure is the largest wave that all nodes of a type have ready by a deadline. It has no pods where that is not known.
type waveFigure struct {
	pods, upTo, slack float64
	atLeast           bool
	source            string
	// gap says that no wave that was measured comes near the deadline.
	gap string
}

func waveFor(a *result.Capacity, t *result.NodeType, d *result.Demand) waveFigure {
	w, within := t.Wave, model.Duration(d.ReadyWithin())
	switch {
	case w == nil:
		fallsShort(a, t, "no wave was measured; run size with --target-burst on the cluster")
		return waveFigure{}
	case w.ReadyWithin != within:
		return waveBetweenSteps(a, t, d)
	case w.Pods == nil:
		return waveFigure{}
	}
	if w.AtLeast {
		return lowerBound(w, d, *w.Pods, waveTimes(a, t)[*w.Pods])
	}
	return waveFigure{pods: float64(*w.Pods), upTo: float64(w.UpToPods), source: "measured"}
}

// lowerBound is a wave that was in time, with none above it that the nodes were too slow for.
func lowerBound(w *result.MaxWave, d *result.Demand, pods int, tookMs float64) waveFigure {
	took := fmt.Sprintf("a wave of %d took %ss", pods, result.Number(tookMs/1000))
	figure := waveFigure{pods: float64(pods), atLeast: true, slack: max(1-tookMs/1000/d.ReadyWithinSeconds, 0), source: "at least: " + took}
	// What stopped the search would stop one for this target too, unless that has more time, more pods or far more room.
	const farMore = 1.5
	fits, _ := d.Allocatable.Minus(d.DaemonSets).Fits(d.PerPod)
	if !w.AtLeast || w.LimitedBy == result.LimitTarget || w.LimitedBy == result.LimitRoom && float64(fits) > farMore**cmp.Or(w.PerNode, new(float64)) {
		figure.gap = "the largest wave that was timed says nothing of larger ones: " + took
	}
	return figure
}

// waveTimes has the slowest try of each size, which is infinite for one that never was ready.
func waveTimes(a *result.Capacity, t *result.NodeType) map[int]float64 {
	tookMs := map[int]float64{}
	for i := range a.Steps {
		if step := &a.Steps[i]; step.NodeType == t.Name && step.Burst > 0 {
			if tookMs[step.Burst] = max(tookMs[step.Burst], cmp.Or(step.ReadyMs, math.Inf(1))); step.LimitedBy == result.LimitViolation {
				tookMs[step.Burst] = math.Inf(1)
			}
		}
	}
	return tookMs
}

func waveBetweenSteps(a *result.Capacity, t *result.NodeType, d *result.Demand) waveFigure {
	tookMs, within, limitMs := waveTimes(a, t), model.Duration(d.ReadyWithin()), 1000*d.ReadyWithinSeconds
	sizes := slices.Sorted(maps.Keys(tookMs))
	inTime := slices.IndexFunc(sizes, func(size int) bool { return tookMs[size] > limitMs })
	if inTime < 0 {
		inTime = len(sizes)
	}
	if inTime == 0 {
		fallsShort(a, t, "no wave was ready within %s; run size with this target on the cluster", within)
		return waveFigure{}
	}
	low := sizes[inTime-1]
	if inTime == len(sizes) || math.IsInf(tookMs[sizes[inTime]], 1) {
		return lowerBound(t.Wave, d, low, tookMs[low])
	}
	high := sizes[inTime]
	share := (limitMs - tookMs[low]) / (tookMs[high] - tookMs[low])
	source := fmt.Sprintf("interpolated: a wave of %d took %ss, and one of %d took %ss", low, result.Number(tookMs[low]/1000), high, result.Number(tookMs[high]/1000))
	return waveFigure{pods: math.Floor(float64(low) + share*float64(high-low)), source: source}
}
