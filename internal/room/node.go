package room

import "strings"

// Node is a node that the run's pods can be scheduled on.
type Node struct {
	Name           string `json:"name"`
	InstanceType   string `json:"instanceType,omitempty"`
	Architecture   string `json:"architecture,omitempty"`
	KubeletVersion string `json:"kubeletVersion"`
	RuntimeVersion string `json:"runtimeVersion"`
	KernelVersion  string `json:"kernelVersion"`

	Allocatable Resources `json:"allocatable"`
	// DaemonSets has the requests of DaemonSet and static pods, which any such node has. Others has those of its other pods.
	DaemonSets Resources `json:"daemonSets"`
	Others     Resources `json:"others"`
	// FreeMemory is from before the run's pods, and nil without a node agent.
	FreeMemory *FreeMemory `json:"freeMemory,omitempty"`
}

// Free returns the allocatable resources that no pod requests.
func (n *Node) Free() Resources { return n.Allocatable.Minus(n.DaemonSets).Minus(n.Others) }

// IsFake reports whether kwok simulates the node: it gives pods a status, and runs nothing.
func (n *Node) IsFake() bool { return strings.HasPrefix(n.RuntimeVersion, "kwok") }

// Names lists the nodes' names.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i := range nodes {
		names[i] = nodes[i].Name
	}
	return names
}
