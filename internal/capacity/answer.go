package capacity

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
)

// DensityCurve turns start times, in seconds and in order, into at most ten points.
func DensityCurve(starts []float64, nodes int) []result.DensityPoint {
	var curve []result.DensityPoint
	pods := 0
	for part := range slices.Chunk(starts, max((len(starts)+9)/10, nodes, 1)) {
		pods += len(part)
		curve = append(curve, result.DensityPoint{
			PodsPerNode: pods / max(nodes, 1), StartP50Ms: math.Round(1000 * stats.Median(part)), StartMaxMs: math.Round(1000 * slices.Max(part)),
		})
	}
	return curve
}

// GroupNodes puts together the nodes that are alike. Memory is compared to the GiB, since
// machines of one type differ by a little.
func GroupNodes(nodes []room.Node) (names []string, groups [][]room.Node) {
	for _, node := range nodes {
		a := node.Allocatable
		name := fmt.Sprintf("%s: %g CPU, %.0f GiB, %d pods", cmp.Or(node.InstanceType, node.Architecture, "node"), float64(a.MilliCPU)/1000, float64(a.Memory)/(1<<30), a.Pods)
		for _, other := range a.OtherNames() {
			if room.IsExtended(other) {
				name += fmt.Sprintf(", %d %s", a.Other[other], other)
			}
		}
		i := slices.Index(names, name)
		if i < 0 {
			i, names, groups = len(names), append(names, name), append(groups, nil)
		}
		groups[i] = append(groups[i], node)
	}
	return names, groups
}

// Conclude fills in the headline and the verdict from the node types.
func Conclude(a *result.Capacity) {
	a.MaxRate, a.Wave, a.NodesNeeded = result.MaxRate{SearchOutcome: unfinished}, nil, nil
	if len(a.NodeTypes) > 0 {
		slowest := slices.MinFunc(a.NodeTypes, func(x, y result.NodeType) int { return cmp.Compare(perNode(&x), perNode(&y)) })
		if a.MaxRate, a.Wave = slowest.MaxRate, slowest.Wave; slowest.Sizing != nil {
			a.NodesNeeded = &slowest.Sizing.NodesNeeded
		}
	}
	allConfirmed := len(a.NodeTypes) > 0 && !slices.ContainsFunc(a.NodeTypes, func(t result.NodeType) bool { return !isConfirmed(&t) })
	a.Verdict = verdict.Of(len(a.Violations) > 0, !a.Finished || !allConfirmed || len(a.RunErrors)+len(a.OutOfReach) > 0)
}

func isConfirmed(t *result.NodeType) bool {
	return (t.Confirmed || t.LimitedBy == result.LimitNotMeasured) && (t.Wave == nil || t.Wave.Confirmed)
}

// perNode is the rate, or where none was measured, the wave.
func perNode(t *result.NodeType) float64 {
	return *cmp.Or(t.PerNodeQPS, cmp.Or(t.Wave, &result.MaxWave{}).PerNode, new(float64))
}
