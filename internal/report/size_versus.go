package report

import (
	"fmt"
	"slices"

	"podchurn/internal/result"
)

// versusSection sets the classes side by side.
func versusSection(c *result.Capacity) Section {
	if len(c.Versus) == 0 {
		return Section{}
	}
	table := &Table{Head: []string{"class", "nodes", "VM", "pods per node", "density", "pods/s per node", "threshold", "nodes needed"}}
	for _, class := range c.Classes() {
		for i := range class.NodeTypes {
			t := &class.NodeTypes[i]
			var vm, pods, density, rate, needed string
			if class.VM.Memory > 0 {
				vm = memoryText(class.VM.Memory)
			}
			if t.Room != nil {
				pods = fmt.Sprintf("%s (%s)", count(t.Room.Pods), t.Room.BoundBy)
			}
			if t.Density != nil {
				density = count(t.Density.PodsPerNode)
			}
			if t.PerNodeQPS != nil {
				rate = rangeText(*t.PerNodeQPS, t.UpToQPS/float64(max(len(t.Nodes), 1)), t.AtLeast)
			}
			if t.Sizing != nil {
				needed = count(t.Sizing.NodesNeeded)
			}
			table.add(class.Environment.ClassNames()[0], t.Name, vm, pods, density, rate, t.Threshold, needed)
		}
	}
	return Section{Title: "The classes side by side", Table: table}
}

// versusSentences says which class holds more pods, against each of the others.
func versusSentences(c *result.Capacity) (sentences []string) {
	for _, other := range c.Classes()[1:] {
		if c.PodsPerNode == nil || other.PodsPerNode == nil {
			continue
		}
		pair := []*result.Capacity{c, other}
		if *other.PodsPerNode > *c.PodsPerNode {
			slices.Reverse(pair)
		}
		verb := "holds more pods per node than"
		if *other.PodsPerNode == *c.PodsPerNode {
			verb = "holds as many pods per node as"
		}
		sentences = append(sentences, fmt.Sprintf("%s %s %s: %s against %s", pair[0].Environment.ClassNames()[0], verb,
			pair[1].Environment.ClassNames()[0], count(*pair[0].PodsPerNode), count(*pair[1].PodsPerNode)))
	}
	return sentences
}
