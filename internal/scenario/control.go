package scenario

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// NeedsControl reports whether the scenario is a template with a program whose exit code on SIGTERM is not known.
// Such a program may end with any code when it is stopped, so its pods cannot show a runtime that misreports kills.
func (s *Scenario) NeedsControl() bool {
	sidecars := slices.DeleteFunc(slices.Clone(s.Pod.InitContainers), func(c corev1.Container) bool { return !model.IsSidecar(&c) })
	return s.fromTemplate && slices.ContainsFunc(slices.Concat(s.Pod.Containers, sidecars), func(c corev1.Container) bool {
		return s.Expect.Containers[c.Name].ExitOnTerm == nil
	})
}

// Control returns the scenario of a pod that can only end by a kill, and that can be scheduled wherever a pod of beside can.
// It has the CPU and memory of that pod's first container, which a quota may demand and which size a Kata VM.
func Control(beside *Scenario) *Scenario {
	s := sleeper(model.ControlScenario, forever, model.Exit{})
	s.copyPlacement(beside)
	s.Pod.PriorityClassName = beside.Pod.PriorityClassName
	// In a shared PID namespace the program is not PID 1, so SIGTERM ends it without a handler, and the kill is reported as 143.
	s.Pod.ShareProcessNamespace = beside.Pod.ShareProcessNamespace
	own := &beside.Pod.Containers[0].Resources
	s.Pod.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: cpuAndMemory(WithMissing(own.Requests, own.Limits)),
		Limits:   cpuAndMemory(own.Limits),
	}
	return s
}

func cpuAndMemory(all corev1.ResourceList) corev1.ResourceList {
	some := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if amount, ok := all[name]; ok {
			some[name] = amount
		}
	}
	return some
}

// ControlAlone offers the control pod as an ordinary scenario, to reproduce a finding that only control pods had.
func ControlAlone(own Catalog) Catalog {
	beside := Resident()
	if i := slices.IndexFunc(own, (*Scenario).NeedsControl); i >= 0 {
		beside = own[i]
	}
	return Catalog{Control(beside)}
}
