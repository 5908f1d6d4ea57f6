package room

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Amounts stop at the largest int64. A Quantity's own Value and MilliValue wrap around, so a huge request would count as none.
const most = math.MaxInt64

func whole(amount resource.Quantity) int64 { return scaled(amount, 0) }

func milli(amount resource.Quantity) int64 { return scaled(amount, resource.Milli) }

func scaled(amount resource.Quantity, scale resource.Scale) int64 {
	switch {
	case amount.Cmp(*resource.NewScaledQuantity(most, scale)) >= 0:
		return most
	case amount.Cmp(*resource.NewScaledQuantity(-most, scale)) <= 0:
		return -most
	}
	return amount.ScaledValue(scale)
}

func add(a, b int64) int64 {
	if b > 0 {
		return min(a, most-b) + b
	}
	return max(a, -most-b) + b
}

// CanCount reports whether Resources can hold that amount of a resource as it is.
func CanCount(name corev1.ResourceName, amount resource.Quantity) bool {
	if name == corev1.ResourceCPU {
		return amount.Sign() >= 0 && milli(amount) < most
	}
	return amount.Sign() >= 0 && whole(amount) < most
}
