package room

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Amounts saturate at maxAmount. Quantity's Value and MilliValue overflow, so a huge request would count as none.
const maxAmount = math.MaxInt64

func whole(amount resource.Quantity) int64 { return scaled(amount, 0) }

func milli(amount resource.Quantity) int64 { return scaled(amount, resource.Milli) }

func scaled(amount resource.Quantity, scale resource.Scale) int64 {
	switch {
	case amount.Cmp(*resource.NewScaledQuantity(maxAmount, scale)) >= 0:
		return maxAmount
	case amount.Cmp(*resource.NewScaledQuantity(-maxAmount, scale)) <= 0:
		return -maxAmount
	}
	return amount.ScaledValue(scale)
}

// add is a saturating addition.
func add(a, b int64) int64 {
	if b > 0 {
		return min(a, maxAmount-b) + b
	}
	return max(a, -maxAmount-b) + b
}

// CanCount reports whether Resources can hold that amount of a resource without saturating.
func CanCount(name corev1.ResourceName, amount resource.Quantity) bool {
	if name == corev1.ResourceCPU {
		return amount.Sign() >= 0 && milli(amount) < maxAmount
	}
	return amount.Sign() >= 0 && whole(amount) < maxAmount
}
