// Package room works out how many pods fit on nodes and under quotas.
package room

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Resources is an amount of what pods take.
type Resources struct {
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memoryBytes"`
	Pods     int64 `json:"pods"`
}

// Of reads a resource list.
func Of(list corev1.ResourceList) Resources {
	return Resources{MilliCPU: list.Cpu().MilliValue(), Memory: list.Memory().Value(), Pods: list.Pods().Value()}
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
	return text
}

// Plus adds.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.MilliCPU + other.MilliCPU, r.Memory + other.Memory, r.Pods + other.Pods}
}

// Minus subtracts.
func (r Resources) Minus(other Resources) Resources {
	return Resources{r.MilliCPU - other.MilliCPU, r.Memory - other.Memory, r.Pods - other.Pods}
}

// Max takes the larger of each resource.
func (r Resources) Max(other Resources) Resources {
	return Resources{max(r.MilliCPU, other.MilliCPU), max(r.Memory, other.Memory), max(r.Pods, other.Pods)}
}

// Bound names what runs out first.
type Bound string

// What can run out on a node.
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

// Unlimited is the room under no quota.
const Unlimited = math.MaxInt32

// UnderQuotas returns how many more pods like p the quotas admit.
func UnderQuotas(quotas []corev1.ResourceQuota, p *corev1.Pod) int {
	requests := resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{})
	limits := resourcehelper.PodLimits(p, resourcehelper.PodResourcesOptions{})
	charges := map[corev1.ResourceName]int64{corev1.ResourcePods: 1000, "count/pods": 1000}
	for name, amount := range requests {
		charges[name], charges["requests."+name] = amount.MilliValue(), amount.MilliValue()
	}
	for name, amount := range limits {
		charges["limits."+name] = amount.MilliValue()
	}
	pods := int64(Unlimited)
	for i := range quotas {
		if !covers(&quotas[i], p) {
			continue
		}
		for name, hard := range quotas[i].Spec.Hard {
			if used := quotas[i].Status.Used[name]; charges[name] > 0 {
				pods = min(pods, (hard.MilliValue()-used.MilliValue())/charges[name])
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
