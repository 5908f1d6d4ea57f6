package room

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestQuotasChargeOverhead(t *testing.T) {
	list := func(name corev1.ResourceName, amount string) corev1.ResourceList {
		return corev1.ResourceList{name: resource.MustParse(amount)}
	}
	quota := func(name corev1.ResourceName, hard, used string, scopes ...corev1.ResourceQuotaScope) corev1.ResourceQuota {
		return corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: list(name, hard), Scopes: scopes}, Status: corev1.ResourceQuotaStatus{Used: list(name, used)}}
	}
	p := &corev1.Pod{Spec: corev1.PodSpec{
		Overhead: list("cpu", "250m"), Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list("cpu", "250m")}}},
	}}
	for want, quotas := range map[int][]corev1.ResourceQuota{
		Unlimited: {quota("secrets", "0", "0"), quota("pods", "0", "0", corev1.ResourceQuotaScopeTerminating)},
		18:        {quota("requests.cpu", "10", "1"), quota("pods", "30", "0")},
		7:         {quota("cpu", "10", "1"), quota("count/pods", "10", "3", corev1.ResourceQuotaScopeNotTerminating)},
		0:         {quota("pods", "1", "2")},
	} {
		if got := UnderQuotas(quotas, p); got != want {
			t.Errorf("room for %d pods, want %d", got, want)
		}
	}
}

func TestRoomCountsEveryResource(t *testing.T) {
	const keys = "tdx.intel.com/keys"
	node := Of(corev1.ResourceList{"cpu": resource.MustParse("64"), "pods": resource.MustParse("110"), keys: resource.MustParse("31"), "hugepages-2Mi": resource.MustParse("1Gi")})
	inOverhead := Requested(&corev1.Pod{Spec: corev1.PodSpec{Overhead: corev1.ResourceList{keys: resource.MustParse("1")}}})
	hugePages := Requested(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"hugepages-2Mi": resource.MustParse("128Mi")}}}}}})
	for _, test := range []struct {
		free, perPod Resources
		pods         int
		bound        Bound
	}{
		{free: node, perPod: inOverhead, pods: 31, bound: keys},
		{free: node.Minus(inOverhead.Plus(inOverhead)), perPod: inOverhead, pods: 29, bound: keys},
		{free: node, perPod: inOverhead.Max(hugePages), pods: 8, bound: "hugepages-2Mi"},
		{free: node.Only(hugePages), perPod: inOverhead, bound: keys},
	} {
		if pods, bound := test.free.Fits(test.perPod); pods != test.pods || bound != test.bound {
			t.Errorf("%s has room for %d of %s, bound by %s", test.free, pods, test.perPod, bound)
		}
	}
}
