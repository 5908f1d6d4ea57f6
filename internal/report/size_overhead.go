package report

import (
	"cmp"
	"fmt"
	"strings"

	"podchurn/internal/result"
	"podchurn/internal/runtimes"
)

func overheadSections(c *result.Capacity, t *result.NodeType) []Section {
	o := t.Overhead
	if o == nil {
		return nil
	}
	orDash := func(bytes int64) string {
		if bytes <= 0 {
			return "-"
		}
		return memoryText(bytes)
	}
	coresText := func(cores *float64) string {
		if cores == nil {
			return "-"
		}
		return fmt.Sprintf("%.0fm", 1000**cores)
	}
	table := &Table{Head: []string{"shape", "VM", "filled", "guest's share", "host's share", "idle CPU", "busy CPU", "outcome"}}
	section := Section{Title: "Overhead on " + o.Node, Table: table}
	for _, s := range o.Shapes {
		table.add(s.Shape.String(), orDash(s.VMMemory), orDash(s.Filled), orDash(s.GuestMemory), orDash(s.HostMemory),
			coresText(s.IdleCPU), coresText(s.BusyCPU), string(s.Outcome))
		if s.IdleCPU != nil && s.BusyCPU == nil && s.Filled > 0 {
			section.addText("The busy CPU of %s is not measured: the node did not give the pod its limit.", s.Shape)
		}
		if declared := float64(c.Environment.Overhead.MilliCPU); s.VMMemory > 0 && s.BusyCPU != nil && 1000**s.BusyCPU >= 0.9*declared {
			section.addText("The busy CPU of %s may be more: a pod's cgroup allows only its limit and podFixed.", s.Shape)
		}
	}
	if o.Advice == nil {
		return []Section{section}
	}
	declared := c.Environment.Overhead
	settings := &Table{Head: []string{"setting", "now", "advised"}}
	settings.add("podFixed memory", quantityText(declared.Memory), quantityText(o.Advice.PodFixed.Memory))
	settings.add("podFixed cpu", fmt.Sprint(declared.MilliCPU, "m"), fmt.Sprint(o.Advice.PodFixed.MilliCPU, "m"))
	for _, s := range o.Shapes {
		if s.VMMemory > 0 {
			settings.add(guestMemorySetting(o), count((s.VMMemory-s.Shape.Memory)>>20), count(o.Advice.Guest.Memory>>20))
			break
		}
	}
	return []Section{section, {Title: "Settings for " + t.Name, Table: settings}}
}

// guestMemorySetting is the key of configuration.toml whose MiB the shim adds to a pod's memory limit.
func guestMemorySetting(o *result.Overhead) string {
	return cmp.Or(o.MemorySetting, "the MiB that the shim adds to a limit")
}

func overheadSentences(c *result.Capacity, t *result.NodeType) (sentences []string) {
	o := t.Overhead
	if o == nil {
		return nil
	}
	var lived []string
	hasKill := false
	for _, s := range o.Shapes {
		if s.OfflineMemory > 0 {
			const format = "the guest of %s left %s of its hot-plugged memory offline, which no overhead mends: " +
				"add memhp_default_state=online to kernel_params"
			sentences = append(sentences, fmt.Sprintf(format, s.Shape, memoryText(s.OfflineMemory)))
		}
		switch {
		case s.Outcome == result.Lived:
			lived = append(lived, s.Shape.String())
		case s.Outcome.IsKill():
			hasKill = true
			sentences = append(sentences, fmt.Sprintf("a pod of %s cannot use its whole limit: after %s, %s",
				s.Shape, memoryText(s.Filled), s.Reason))
		default:
			sentences = append(sentences, fmt.Sprintf("a pod of %s was filled only to %s: %s", s.Shape, memoryText(s.Filled), s.Reason))
		}
	}
	if len(lived) > 0 {
		sentences = append(sentences, "a pod can use its whole limit at "+strings.Join(lived, ", "))
	}
	if o.Advice == nil {
		return sentences
	}
	advice := o.Advice
	declared := c.Environment.Overhead
	sentence := fmt.Sprintf("the RuntimeClass declares an overhead of %dm and %s; ", declared.MilliCPU, quantityText(declared.Memory))
	if advice.PodFixed == (result.Shape{MilliCPU: declared.MilliCPU, Memory: declared.Memory}) {
		sentence += "keep that"
	} else {
		sentence += fmt.Sprintf("set it to %dm and %s", advice.PodFixed.MilliCPU, quantityText(advice.PodFixed.Memory))
	}
	if advice.Guest.Memory > 0 {
		sentence += fmt.Sprintf(", with %s = %d", guestMemorySetting(o), advice.Guest.Memory>>20)
	}
	if o.MemorySetting == runtimes.OverheadMemory {
		sentence += " for pods with a memory limit"
	}
	sentence += ", as in " + result.ValuesFile
	if hasKill {
		sentence += "; then measure again, since a killed pod did not reach its peak"
	}
	return append(sentences, sentence)
}
