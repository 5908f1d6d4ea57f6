package room

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func podThatRequests(name corev1.ResourceName, amount string) *corev1.Pod {
	container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{name: resource.MustParse(amount)}}}
	return &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container, container}}}
}

func TestAHugeRequestFitsNowhere(t *testing.T) {
	node := Resources{MilliCPU: 4000, Memory: 1 << 34, Pods: 110, Other: map[corev1.ResourceName]int64{"a.io/tee": 8}}
	overhead := Resources{MilliCPU: 250, Memory: 1 << 27}
	for _, name := range []corev1.ResourceName{"cpu", "memory", "a.io/tee"} {
		for _, amount := range []string{"9e15", "1e18", "7Ei", "1e19", "1e99"} {
			p := podThatRequests(name, amount)
			if fits, bound := node.Fits(Requested(p).Plus(overhead)); fits != 0 || bound != Bound(name) {
				t.Errorf("%s=%s: %d fit, bound by %s", name, amount, fits, bound)
			}
			quota := corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse("1Ti")}}}
			if admitted := UnderQuotas([]corev1.ResourceQuota{quota}, p); admitted != 0 {
				t.Errorf("%s=%s: a quota admits %d", name, amount, admitted)
			}
		}
	}
}

func TestAHugeQuotaLeavesRoom(t *testing.T) {
	quota := corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"memory": resource.MustParse("1Ei")}}}
	if admitted := UnderQuotas([]corev1.ResourceQuota{quota}, podThatRequests("memory", "1Gi")); admitted < 1_000_000 {
		t.Errorf("it admits %d", admitted)
	}
}
