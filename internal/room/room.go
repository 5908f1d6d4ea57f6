// Package room calculates how many pods fit on nodes and under ResourceQuotas.
package room

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Resources is an amount of node resources, such as a request or a node's allocatable.
type Resources struct {
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memoryBytes"`
	Pods     int64 `json:"pods"`
	// Other has extended resources, huge pages and ephemeral storage. It has no zero amounts, and is never modified.
	Other map[corev1.ResourceName]int64 `json:"other,omitempty"`
}

// Of reads a resource list.
func Of(list corev1.ResourceList) Resources {
	r := Resources{MilliCPU: milli(*list.Cpu()), Memory: whole(*list.Memory()), Pods: whole(*list.Pods())}
	for name, amount := range list {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourcePods {
			r.setOther(name, whole(amount))
		}
	}
	return r
}

func (r *Resources) setOther(name corev1.ResourceName, amount int64) {
	if amount == 0 {
		return
	}
	if r.Other == nil {
		r.Other = map[corev1.ResourceName]int64{}
	}
	r.Other[name] = amount
}

// IsZero reports whether every amount is zero.
func (r Resources) IsZero() bool {
	return r.MilliCPU == 0 && r.Memory == 0 && r.Pods == 0 && len(r.Other) == 0
}

// IsNegative reports whether any amount is below zero.
func (r Resources) IsNegative() bool {
	amounts := slices.AppendSeq([]int64{r.MilliCPU, r.Memory, r.Pods}, maps.Values(r.Other))
	return slices.Min(amounts) < 0
}

// Only drops the entries of Other that a pod does not request.
func (r Resources) Only(perPod Resources) Resources {
	all := r.Other
	r.Other = nil
	for name := range perPod.Other {
		r.setOther(name, all[name])
	}
	return r
}

// Lacks names an entry of Other that a pod requests and r has none of, or returns "".
func (r Resources) Lacks(perPod Resources) corev1.ResourceName {
	for _, name := range perPod.OtherNames() {
		if r.Other[name] == 0 {
			return name
		}
	}
	return ""
}

// OtherNames returns the sorted keys of Other.
func (r Resources) OtherNames() []corev1.ResourceName { return slices.Sorted(maps.Keys(r.Other)) }

// IsExtended reports whether a resource is an extended resource, which is counted in units and not in bytes.
func IsExtended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

func (r Resources) combine(other Resources, with func(a, b int64) int64) Resources {
	sum := Resources{MilliCPU: with(r.MilliCPU, other.MilliCPU), Memory: with(r.Memory, other.Memory), Pods: with(r.Pods, other.Pods)}
	for _, name := range append(r.OtherNames(), other.OtherNames()...) {
		sum.setOther(name, with(r.Other[name], other.Other[name]))
	}
	return sum
}

// Requested is what the scheduler counts for p, its RuntimeClass's overhead included.
func Requested(p *corev1.Pod) Resources {
	r := Of(resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{}))
	r.Pods = 1
	return r
}

func (r Resources) String() string {
	text := fmt.Sprintf("%g CPU, %d MiB", float64(r.MilliCPU)/1000, r.Memory>>20)
	if r.Pods > 1 {
		text += fmt.Sprintf(", %d pods", r.Pods)
	}
	for _, name := range r.OtherNames() {
		if IsExtended(name) {
			text += fmt.Sprintf(", %d %s", r.Other[name], name)
		} else {
			text += fmt.Sprintf(", %d MiB of %s", r.Other[name]>>20, name)
		}
	}
	return text
}

// Plus adds.
func (r Resources) Plus(other Resources) Resources {
	return r.combine(other, add)
}

// Minus subtracts.
func (r Resources) Minus(other Resources) Resources {
	return r.combine(other, func(a, b int64) int64 { return add(a, -b) })
}

// Max takes the larger of each resource.
func (r Resources) Max(other Resources) Resources {
	return r.combine(other, func(a, b int64) int64 { return max(a, b) })
}

// Bound names the resource that runs out first.
type Bound string

// The bounds of a node. The name of any entry of Resources.Other is one too.
const (
	CPU     Bound = "cpu"
	Memory  Bound = "memory"
	MaxPods Bound = "maxPods"
)

// Fits returns how many pods that each request perPod fit in r.
func (r Resources) Fits(perPod Resources) (int, Bound) {
	pods, bound := r.Pods, MaxPods
	if perPod.Memory > 0 && r.Memory/perPod.Memory < pods {
		pods = r.Memory / perPod.Memory
		bound = Memory
	}
	if perPod.MilliCPU > 0 && r.MilliCPU/perPod.MilliCPU < pods {
		pods = r.MilliCPU / perPod.MilliCPU
		bound = CPU
	}
	for _, name := range perPod.OtherNames() {
		if amount := perPod.Other[name]; amount > 0 && r.Other[name]/amount < pods {
			pods = r.Other[name] / amount
			bound = Bound(name)
		}
	}
	return int(max(pods, 0)), bound
}
