package capacity

import (
	"cmp"
	"slices"

	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

// Conclude sets the top-level figures from the slowest node type, and the verdict, which covers the classes of --versus.
func Conclude(c *result.Capacity) {
	fails, isInconclusive := false, false
	for _, class := range c.Classes() {
		class.Finished = c.Finished
		class.Interrupted = c.Interrupted
		concludeClass(class)
		fails = fails || class.Verdict == result.Fail
		isInconclusive = isInconclusive || class.Verdict == result.Inconclusive
	}
	c.Verdict = verdict.Of(fails, isInconclusive)
}

func concludeClass(c *result.Capacity) {
	c.PodsPerNode = nil
	for _, t := range c.NodeTypes {
		if t.Room != nil && (c.PodsPerNode == nil || t.Room.Pods < *c.PodsPerNode) {
			c.PodsPerNode = &t.Room.Pods
		}
	}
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
	isKilled := hasShape(c, result.FillOutcome.IsKill)
	isUnfilled := hasShape(c, func(outcome result.FillOutcome) bool { return outcome != result.Lived })
	c.Verdict = verdict.Of(len(c.Violations) > 0 || isKilled, !isMeasured || hasErrors || isUnfilled)
}

// hasShape reports whether a pod of --overhead had such an outcome.
func hasShape(c *result.Capacity, matches func(result.FillOutcome) bool) bool {
	return slices.ContainsFunc(c.NodeTypes, func(t result.NodeType) bool {
		return t.Overhead != nil && slices.ContainsFunc(t.Overhead.Shapes, func(s result.ShapeOverhead) bool { return matches(s.Outcome) })
	})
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
