package room

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Unlimited is the number of pods that fit if nothing limits them.
const Unlimited = math.MaxInt32

// UnderQuotas returns how many more pods like p the quotas admit.
func UnderQuotas(quotas []corev1.ResourceQuota, p *corev1.Pod) int {
	requests := resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{})
	limits := resourcehelper.PodLimits(p, resourcehelper.PodResourcesOptions{})
	// Usage is in thousandths, for pods too.
	usage := map[corev1.ResourceName]int64{corev1.ResourcePods: 1000, "count/pods": 1000}
	for name, amount := range requests {
		usage[name] = milli(amount)
		usage["requests."+name] = milli(amount)
	}
	for name, amount := range limits {
		usage["limits."+name] = milli(amount)
	}
	pods := int64(Unlimited)
	for i := range quotas {
		quota := &quotas[i]
		if !matchesScopes(quota, p) {
			continue
		}
		for name, hard := range quota.Spec.Hard {
			used := quota.Status.Used[name]
			if usage[name] > 0 {
				pods = min(pods, add(milli(hard), -milli(used))/usage[name])
			}
		}
	}
	return int(max(pods, 0))
}

// matchesScopes is false for the rarer scopes. If such a quota rejects pods, those count as API errors.
func matchesScopes(quota *corev1.ResourceQuota, p *corev1.Pod) bool {
	for _, scope := range quota.Spec.Scopes {
		matches := map[corev1.ResourceQuotaScope]bool{
			corev1.ResourceQuotaScopeTerminating:    p.Spec.ActiveDeadlineSeconds != nil,
			corev1.ResourceQuotaScopeNotTerminating: p.Spec.ActiveDeadlineSeconds == nil,
			corev1.ResourceQuotaScopeBestEffort:     p.Status.QOSClass == corev1.PodQOSBestEffort,
			corev1.ResourceQuotaScopeNotBestEffort:  p.Status.QOSClass != corev1.PodQOSBestEffort,
		}
		if !matches[scope] {
			return false
		}
	}
	return quota.Spec.ScopeSelector == nil
}
