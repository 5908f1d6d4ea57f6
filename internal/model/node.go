package model

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// LeakSettleTime is how long after the drain a node has to return to its baseline.
	LeakSettleTime = 45 * time.Second
	// Growth counts only if it exceeds these, and a tenth of the baseline.
	processSlack = 200
	memorySlack  = 512 << 20
)

// Node has the fields of a node that tell a node's failure from the runtime's.
type Node struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Reason is the reason and message of a Ready condition that is not true. Format 1 lacks it.
	Reason         string `json:"reason,omitempty"`
	BootID         string `json:"bootID,omitempty"`
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	// Pressure has the conditions which say that it is short of memory, disk or process ids.
	Pressure []string `json:"pressure,omitempty"`
}

// NodeOf summarises a node.
func NodeOf(n *corev1.Node) Node {
	node := Node{Name: n.Name, BootID: n.Status.NodeInfo.BootID, KubeletVersion: n.Status.NodeInfo.KubeletVersion}
	for _, c := range n.Status.Conditions {
		isTrue := c.Status == corev1.ConditionTrue
		switch c.Type {
		case corev1.NodeReady:
			node.Ready = isTrue
			if !isTrue {
				node.Reason = c.Reason + ": " + c.Message
			}
		case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure:
			if isTrue {
				node.Pressure = append(node.Pressure, string(c.Type))
			}
		default:
		}
	}
	return node
}

// NodeReading is the state of a whole node, other people's pods included.
type NodeReading struct {
	// Sandboxes are running in the runtime, and Pods are the unfinished ones that the kubelet knows of.
	Sandboxes int `json:"sandboxes"`
	Pods      int `json:"pods"`
	// Processes counts threads too. It and MemoryBytes are zero where the kubelet gives no stats.
	Processes     int64 `json:"processes"`
	MemoryBytes   int64 `json:"memoryBytes"`
	RuntimeErrors int64 `json:"runtimeErrors"`
}

// NodeCheck is one node's readings before, during and after a run.
type NodeCheck struct {
	Node   string      `json:"node"`
	Before NodeReading `json:"before"`
	// Peak holds the highest of each value during the run.
	Peak  NodeReading `json:"peak"`
	After NodeReading `json:"after"`
	// NotChecked says why the node could not be judged.
	NotChecked string `json:"notChecked,omitempty"`
}

// Orphans counts the sandboxes that no pod explains, so that other people's pods do not count.
func (r *NodeReading) Orphans() int { return max(r.Sandboxes-r.Pods, 0) }

// Leak returns what the node did not release, or "".
func (c *NodeCheck) Leak() (string, Severity) {
	before := &c.Before
	after := &c.After
	grew := func(from, to, slack int64) bool { return from > 0 && to-from > max(slack, from/10) }
	switch {
	case c.NotChecked != "":
	case after.Orphans() > before.Orphans():
		return fmt.Sprintf("%d sandboxes run for %d pods, %s after the drain; before the run it was %d for %d",
			after.Sandboxes, after.Pods, LeakSettleTime, before.Sandboxes, before.Pods), Violation
	case after.Pods > before.Pods:
		// New pods of other people explain any growth.
	case grew(before.Processes, after.Processes, processSlack):
		return fmt.Sprintf("processes and threads rose from %d to %d", before.Processes, after.Processes), Warning
	case grew(before.MemoryBytes, after.MemoryBytes, memorySlack):
		return fmt.Sprintf("memory in use rose from %d MiB to %d MiB", before.MemoryBytes>>20, after.MemoryBytes>>20), Warning
	}
	return "", ""
}

// LoadPhase is when a node was read.
type LoadPhase string

// The phases.
const (
	BeforeLoad LoadPhase = "before"
	DuringLoad LoadPhase = "during"
	AfterLoad  LoadPhase = "after"
)

// NodeSample is a reading of one node, or the error that came in its place.
type NodeSample struct {
	Node  string    `json:"node"`
	Phase LoadPhase `json:"phase"`
	Error string    `json:"error,omitempty"`
	NodeReading
}
