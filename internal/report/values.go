package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/runtimes"
)

// This file writes values.yaml, with the keys of kata-deploy's Helm chart in Kata 4.1.

var (
	// chartHandler matches the handlers of the chart's shims. The chart would try to install any other key of "shims".
	chartHandler = regexp.MustCompile(
		`^kata-((?:clh|dragonball|fc|openvmm|qemu|stratovirt)(?:-(?:azure|coco-dev|nvidia-[cg]pu|se|snp|tdx|runtime-rs))*)$`)
	tomlKey = regexp.MustCompile(`^\w+$`)
)

type valuesFile struct{ strings.Builder }

// line writes one line, whatever the text has in it.
func (v *valuesFile) line(text string) { v.WriteString(plain(text) + "\n") }

// Values returns nil unless the overhead of some class was measured.
func Values(c *result.Capacity) []byte {
	var shims, others valuesFile
	var written []string
	for _, class := range c.Classes() {
		o := class.CombinedOverhead()
		if o == nil {
			continue
		}
		name := class.Environment.ClassNames()[0]
		match := chartHandler.FindStringSubmatch(class.Environment.Handler)
		if match != nil && !slices.Contains(written, match[1]) {
			written = append(written, match[1])
			shims.line("  " + match[1] + ":")
			shims.settings("    ", class, o)
			if name != class.Environment.Handler {
				others.line("# The RuntimeClass " + name + " has that shim's handler. Unless the chart made it, give it the same overhead yourself.")
			}
		} else {
			others.line("# The RuntimeClass " + name + " has no shim of its own in the chart. Give it and its configuration.toml these:")
			others.settings("#   ", class, o)
		}
		others.nodeComments(class)
	}
	if others.Len()+shims.Len() == 0 {
		return nil
	}
	var v valuesFile
	v.line("# For kata-deploy's Helm chart, from podchurn size " + c.RunID + ". Nothing has been applied.")
	v.line("# A dropIn replaces the one that you have, so copy its lines in here.")
	if shims.Len() > 0 {
		v.line("shims:")
	}
	return []byte(v.String() + shims.String() + others.String())
}

func (v *valuesFile) settings(indent string, c *result.Capacity, o *result.Overhead) {
	advice := o.Advice
	var shapes []string
	for _, s := range o.Shapes {
		if s.HostMemory > 0 {
			shapes = append(shapes, s.Shape.String())
		}
	}
	v.line(indent + "# Measured at " + strings.Join(shapes, ", ") + ". Larger pods need more.")
	v.line(indent + "runtimeClass:")
	v.line(indent + "  overheadEnabled: true")
	v.line(indent + "  # This becomes podFixed, which is now " + c.Environment.Overhead.String() + ".")
	v.line(indent + "  overhead:")
	v.line(fmt.Sprintf(`%s    cpu: "%dm"`, indent, advice.PodFixed.MilliCPU))
	v.line(fmt.Sprintf(`%s    memory: "%s"`, indent, quantityText(advice.PodFixed.Memory)))
	if advice.Guest.Memory == 0 {
		return
	}
	if !tomlKey.MatchString(o.Hypervisor) || !tomlKey.MatchString(o.MemorySetting) {
		v.line(fmt.Sprintf("%s# The shim's settings could not be read. It must add %d MiB to a pod's limit.", indent, advice.Guest.Memory>>20))
		return
	}
	if o.MemorySetting == runtimes.OverheadMemory {
		v.line(indent + "# This is for pods with a memory limit. Others get default_memory, which this podFixed does not cover.")
	}
	if spare := advice.Guest.Memory - advice.LeastGuestMemory; spare > 0 {
		v.line(fmt.Sprintf("%s# If every pod has a memory limit, %s = %d will do, with a podFixed of %s.",
			indent, guestMemorySetting(o), advice.LeastGuestMemory>>20, quantityText(advice.PodFixed.Memory-spare)))
	}
	v.line(indent + "dropIn: |")
	v.line(indent + "  [hypervisor." + o.Hypervisor + "]")
	v.line(fmt.Sprintf("%s  %s = %d", indent, guestMemorySetting(o), advice.Guest.Memory>>20))
	if advice.Guest.MilliCPU > 0 {
		v.line(fmt.Sprintf("%s  overhead_vcpus = %.2f", indent, float64(advice.Guest.MilliCPU)/1000))
	}
}

// nodeComments has the settings that are not the chart's.
func (v *valuesFile) nodeComments(c *result.Capacity) {
	for _, t := range c.NodeTypes {
		r := t.AdvisedRoom
		if r == nil || c.VM.Memory == 0 {
			continue
		}
		v.line(fmt.Sprintf("# On %s, for pods of %s whose VM then has %s:", t.Name, c.Environment.ClassNames()[0], memoryText(r.VMMemory)))
		v.line(fmt.Sprintf("#   maxPods: %d", r.MaxPods))
		if c.VM.Backing != room.SharedMemory {
			continue
		}
		v.line(fmt.Sprintf("#   /dev/shm has %s free. With the node's allocatable memory as its size, maxPods can be %d:",
			memoryText(r.Backing), r.MaxPods+max(r.PodsWithMoreBacking-r.Pods, 0)))
		v.line(fmt.Sprintf("#     mount -o remount,size=%dM /dev/shm", r.Allocatable>>20))
	}
}
