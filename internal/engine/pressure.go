package engine

import (
	"slices"
	"strings"

	"podchurn/internal/model"
)

// spareNode stops the load on a node under test that is short of something, or has evicted someone else's pod.
func (l *loop) spareNode(o *model.Observation) {
	node, trouble := o.Node.Name, o.Message
	if o.Kind == model.NodeSeen && len(o.Node.Pressure) > 0 {
		trouble = "it reports " + strings.Join(o.Node.Pressure, " and ")
	}
	if trouble == "" || slices.Contains(l.spared, node) || !slices.Contains(l.load.Nodes, node) && !l.HasUsed(node) {
		return
	}
	if l.spared = append(l.spared, node); l.load.IgnorePressure {
		l.emit(model.Observation{Kind: model.Noted, Message: "the load went on, as --ignore-pressure says, on node " + node + ", though " + trouble})
		return
	}
	l.emit(model.Observation{Kind: model.RunError, Message: "the load was stopped on node " + node + ", because " + trouble + "; send less, or pass --ignore-pressure to go on"})
	if slices.ContainsFunc(l.load.Nodes, func(name string) bool { return !slices.Contains(l.spared, name) }) {
		l.driver.Avoid(node, l.woke)
	} else {
		l.stop("")
	}
}
