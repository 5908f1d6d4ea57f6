// Package room works out how many pods fit on nodes and under quotas.
package room

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Resources is an amount of what pods take.
type Resources struct {
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memoryBytes"`
	Pods     int64 `json:"pods"`
	// Other has extended resources, huge pages and ephemeral storage. No amount is zero, and none is ever changed.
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

// IsZero reports whether there is nothing of anything.
func (r Resources) IsZero() bool {
	return r.MilliCPU == 0 && r.Memory == 0 && r.Pods == 0 && len(r.Other) == 0
}

// IsNegative reports whether any amount is below zero.
func (r Resources) IsNegative() bool {
	amounts := slices.AppendSeq([]int64{r.MilliCPU, r.Memory, r.Pods}, maps.Values(r.Other))
	return slices.Min(amounts) < 0
}

// Only leaves out the other resources that a pod does not ask for.
func (r Resources) Only(perPod Resources) Resources {
	all := r.Other
	r.Other = nil
	for name := range perPod.Other {
		r.setOther(name, all[name])
	}
	return r
}

// Lacks names one of the other resources that a pod asks for and r has none of, or returns "".
func (r Resources) Lacks(perPod Resources) corev1.ResourceName {
	for _, name := range perPod.OtherNames() {
		if r.Other[name] == 0 {
			return name
		}
	}
	return ""
}

// OtherNames lists the other resources in order.
func (r Resources) OtherNames() []corev1.ResourceName { return slices.Sorted(maps.Keys(r.Other)) }

// IsExtended reports whether a resource is counted in pieces, where Kubernetes' own are in bytes.
func IsExtended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

func (r Resources) combine(other Resources, with func(a, b int64) int64) Resources {
	sum := Resources{MilliCPU: with(r.MilliCPU, other.MilliCPU), Memory: with(r.Memory, other.Memory), Pods: with(r.Pods, other.Pods)}
	for _, name := range append(r.OtherNames(), other.OtherNames()...) {
		sum.setOther(name, with(r.Other[name], other.Other[name]))
	}
	return sum
}

// Requested is what the scheduler charges for p, its RuntimeClass's overhead included.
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

// Bound names what runs out first.
type Bound string

// What can run out on a node, beside the other resources, which go by their own names.
const (
	CPU     Bound = "cpu"
	Memory  Bound = "memory"
	MaxPods Bound = "maxPods"
)

// Fits returns how many pods that each take perPod fit in r.
func (r Resources) Fits(perPod Resources) (int, Bound) {
	pods, bound := r.Pods, MaxPods
	if perPod.Memory > 0 && r.Memory/perPod.Memory < pods {
		pods, bound = r.Memory/perPod.Memory, Memory
	}
	if perPod.MilliCPU > 0 && r.MilliCPU/perPod.MilliCPU < pods {
		pods, bound = r.MilliCPU/perPod.MilliCPU, CPU
	}
	for _, name := range perPod.OtherNames() {
		if amount := perPod.Other[name]; amount > 0 && r.Other[name]/amount < pods {
			pods, bound = r.Other[name]/amount, Bound(name)
		}
	}
	return int(max(pods, 0)), bound
}

// Node is a node that the run's pods may go to.
type Node struct {
	Name           string `json:"name"`
	InstanceType   string `json:"instanceType,omitempty"`
	Architecture   string `json:"architecture,omitempty"`
	KubeletVersion string `json:"kubeletVersion"`
	RuntimeVersion string `json:"runtimeVersion"`
	KernelVersion  string `json:"kernelVersion"`

	Allocatable Resources `json:"allocatable"`
	// DaemonSets is what every such node gives up, static pods included. Others is the rest of its pods.
	DaemonSets Resources `json:"daemonSets"`
	Others     Resources `json:"others"`
}

// Free is what the node has left.
func (n *Node) Free() Resources { return n.Allocatable.Minus(n.DaemonSets).Minus(n.Others) }

// IsFake reports whether kwok simulates the node: it gives pods a status, and runs nothing.
func (n *Node) IsFake() bool { return strings.HasPrefix(n.RuntimeVersion, "kwok") }

// Unlimited is the room under no quota.
const Unlimited = math.MaxInt32

// UnderQuotas returns how many more pods like p the quotas admit.
func UnderQuotas(quotas []corev1.ResourceQuota, p *corev1.Pod) int {
	requests := resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{})
	limits := resourcehelper.PodLimits(p, resourcehelper.PodResourcesOptions{})
	charges := map[corev1.ResourceName]int64{corev1.ResourcePods: 1000, "count/pods": 1000}
	for name, amount := range requests {
		charges[name], charges["requests."+name] = milli(amount), milli(amount)
	}
	for name, amount := range limits {
		charges["limits."+name] = milli(amount)
	}
	pods := int64(Unlimited)
	for i := range quotas {
		quota := &quotas[i]
		if !covers(quota, p) {
			continue
		}
		for name, hard := range quota.Spec.Hard {
			used := quota.Status.Used[name]
			if charges[name] > 0 {
				pods = min(pods, add(milli(hard), -milli(used))/charges[name])
			}
		}
	}
	return int(max(pods, 0))
}

// covers passes over quotas with the rarer scopes. Should one bind, its refusals are counted as API errors.
func covers(quota *corev1.ResourceQuota, p *corev1.Pod) bool {
	for _, scope := range quota.Spec.Scopes {
		holds := map[corev1.ResourceQuotaScope]bool{
			corev1.ResourceQuotaScopeTerminating:    p.Spec.ActiveDeadlineSeconds != nil,
			corev1.ResourceQuotaScopeNotTerminating: p.Spec.ActiveDeadlineSeconds == nil,
			corev1.ResourceQuotaScopeBestEffort:     p.Status.QOSClass == corev1.PodQOSBestEffort,
			corev1.ResourceQuotaScopeNotBestEffort:  p.Status.QOSClass != corev1.PodQOSBestEffort,
		}
		if !holds[scope] {
			return false
		}
	}
	return quota.Spec.ScopeSelector == nil
}

// Names lists the nodes' names.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i := range nodes {
		names[i] = nodes[i].Name
	}
	return names
}
