package capacity

import (
	"cmp"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

// Conclude sets the top-level figures from the slowest node type, and the verdict.
func Conclude(c *result.Capacity) {
	c.MaxRate = result.MaxRate{SearchOutcome: unfinished}
	c.Wave = nil
	c.NodesNeeded = nil
	if len(c.NodeTypes) > 0 {
		slowest := slices.MinFunc(c.NodeTypes, func(a, b result.NodeType) int { return cmp.Compare(perNode(&a), perNode(&b)) })
		c.MaxRate = slowest.MaxRate
		c.Wave = slowest.Wave
		if slowest.Sizing != nil {
			c.NodesNeeded = &slowest.Sizing.NodesNeeded
		}
	}
	hasUnconfirmed := slices.ContainsFunc(c.NodeTypes, func(t result.NodeType) bool { return !isConfirmed(&t) })
	isMeasured := c.Finished && len(c.NodeTypes) > 0 && !hasUnconfirmed
	hasErrors := len(c.RunErrors) > 0 || len(c.OutOfReach) > 0
	c.Verdict = verdict.Of(len(c.Violations) > 0, !isMeasured || hasErrors)
}

func isConfirmed(t *result.NodeType) bool {
	if t.Wave != nil && !t.Wave.Confirmed {
		return false
	}
	return t.Confirmed || t.LimitedBy == result.LimitNotMeasured
}

// perNode is a node's rate, or its wave if no rate was measured.
func perNode(t *result.NodeType) float64 {
	switch {
	case t.PerNodeQPS != nil:
		return *t.PerNodeQPS
	case t.Wave != nil && t.Wave.PerNode != nil:
		return *t.Wave.PerNode
	}
	return 0
}
