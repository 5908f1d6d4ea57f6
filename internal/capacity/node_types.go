package capacity

import (
	"cmp"
	"fmt"
	"slices"

	"podchurn/internal/room"
)

// GroupNodes groups nodes by their type.
func GroupNodes(nodes []room.Node) (names []string, groups [][]room.Node) {
	for _, node := range nodes {
		name := typeName(&node)
		i := slices.Index(names, name)
		if i < 0 {
			i = len(names)
			names = append(names, name)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], node)
	}
	return names, groups
}

// typeName rounds memory to the GiB, since machines of one type differ by a little.
func typeName(node *room.Node) string {
	allocatable := node.Allocatable
	machine := cmp.Or(node.InstanceType, node.Architecture, "node")
	name := fmt.Sprintf("%s: %g CPU, %.0f GiB, %d pods",
		machine, float64(allocatable.MilliCPU)/1000, float64(allocatable.Memory)/(1<<30), allocatable.Pods)
	for _, resource := range allocatable.OtherNames() {
		if room.IsExtended(resource) {
			name += fmt.Sprintf(", %d %s", allocatable.Other[resource], resource)
		}
	}
	return name
}
