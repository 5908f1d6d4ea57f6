package scenario

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// limitsGroup is the default mix with limits, by which Kata sizes a VM in production.
const limitsGroup = "limits"

// withLimits returns the scenario's form in limitsGroup.
func (s *Scenario) withLimits() *Scenario {
	derived := *s
	derived.Name += "-limited"
	derived.Group = limitsGroup
	derived.Description += " (with limits)"
	derived.Pod = *s.Pod.DeepCopy()
	for _, c := range Containers(&derived.Pod) {
		c.Resources = corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("5m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("256Mi")},
		}
	}
	return &derived
}
