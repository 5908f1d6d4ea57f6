package preflight

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/hint"
	"podchurn/internal/room"
	"podchurn/internal/workload"
)

// This file finds the size of each scenario's VM, with as few boots as it can.

const (
	hypervisorAnnotations   = "io.katacontainers.config.hypervisor."
	defaultMemoryAnnotation = hypervisorAnnotations + "default_memory"
)

// knownVM is one that a canary reported. defaultMemory is its pod's annotation.
type knownVM struct {
	room.VM
	defaultMemory string
}

// sizeVMs fills in the result's VMs. canaryMemory is the first canary's annotation, and measure boots a VM like a scenario's.
func sizeVMs(result *cluster.PreflightResult, canaryMemory string, measure func(workload.PreparedScenario) (room.VM, error)) {
	limitOf := func(s workload.PreparedScenario) int64 { return room.MemoryLimitOf(result.Admitted[s.Key()]) }
	largestFirst := slices.SortedStableFunc(slices.Values(result.Scenarios), func(a, b workload.PreparedScenario) int {
		return cmp.Compare(limitOf(b), limitOf(a))
	})
	known := map[string][]knownVM{}
	for _, s := range largestFirst {
		canary := result.Environment.ClassOf(s.Variant).VM
		if canary.Memory == 0 {
			continue
		}
		if known[s.Variant] == nil {
			known[s.Variant] = []knownVM{{VM: canary, defaultMemory: canaryMemory}}
		}
		limit := limitOf(s)
		defaultMemory := result.Admitted[s.Key()].Annotations[defaultMemoryAnnotation]
		// A pod with no limit is sized by another setting than one that has a limit.
		i := slices.IndexFunc(known[s.Variant], func(vm knownVM) bool {
			return vm.defaultMemory == defaultMemory && (vm.MemoryLimit > 0) == (limit > 0)
		})
		if i >= 0 {
			result.VMs[s.Key()] = known[s.Variant][i].ForLimit(limit)
			continue
		}
		if s.Expect.SandboxMayFail {
			result.VMs[s.Key()] = canary.ForLimit(limit)
			continue
		}
		vm, err := measure(s)
		if err != nil {
			result.Notef("the size of the VM of %s is estimated, since a canary with its limits %s", s.Name, hint.Strip(err))
		}
		if vm.Memory == 0 {
			vm = canary.ForLimit(limit)
		}
		result.VMs[s.Key()] = vm
		known[s.Variant] = append(known[s.Variant], knownVM{VM: vm, defaultMemory: defaultMemory})
	}
}

// measureVM runs a canary with a scenario's limits and hypervisor annotations.
func (c *PodChecks) measureVM(ctx context.Context, s workload.PreparedScenario) (vm room.VM, err error) {
	admitted := c.result.Admitted[s.Key()]
	limits := resourcehelper.PodLimits(admitted, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})
	options := c.options.OfVariant(s.Variant)
	options.Requests = nil
	options.Limits = corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if limit, isSet := limits[name]; isSet {
			options.Limits[name] = limit
		}
	}
	template := buildForRunNodes(canaryScenario, options, c.result)
	for key, value := range admitted.Annotations {
		if strings.HasPrefix(key, hypervisorAnnotations) {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, key, value)
		}
	}
	canary := helperpod.Pod{Title: "a canary with the limits of " + s.Name, Template: template, Until: helperpod.HasEnded}
	err = c.helpers.Run(ctx, canary, func(p helperpod.Started) error {
		vm = c.inspect(ctx, p.Pod, s.Variant).VM
		return helperpod.StartError(p.Pod, helperpod.UseBusybox)
	})
	return vm, err
}
