package engine

import (
	"slices"
	"strings"

	"podchurn/internal/model"
)

// handleNodePressure stops the load on a node under test that reports pressure, or has evicted someone else's pod.
func (l *loop) handleNodePressure(o *model.Observation) {
	node := o.Node.Name
	reason := o.Message
	if o.Kind == model.NodeSeen {
		if len(o.Node.Pressure) == 0 {
			return
		}
		reason = "it reports " + strings.Join(o.Node.Pressure, " and ")
	}
	isUnderTest := slices.Contains(l.load.Nodes, node) || l.HasUsed(node)
	if !isUnderTest || slices.Contains(l.pressuredNodes, node) {
		return
	}
	l.pressuredNodes = append(l.pressuredNodes, node)
	if l.load.IgnorePressure {
		note := "the load went on, as --ignore-pressure says, on node " + node + ", though " + reason
		l.emit(model.Observation{Kind: model.Noted, Message: note})
		return
	}
	l.emitRunError("the load was stopped on node " + node + ", because " + reason + "; send less, or pass --ignore-pressure to go on")
	isUsable := func(name string) bool { return !slices.Contains(l.pressuredNodes, name) }
	if slices.ContainsFunc(l.load.Nodes, isUsable) {
		l.driver.Avoid(node, l.wokeAt)
	} else {
		l.stop("")
	}
}
