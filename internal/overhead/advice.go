package overhead

import (
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/runtimes"
)

const (
	// margin is for what the fill does not do, such as network traffic.
	margin     = 0.15
	memoryUnit = 16 << 20
	cpuUnit    = 50
	// goShimMinMemory is the lowest default_memory that the Go shim accepts.
	goShimMinMemory = 256 << 20
)

func roundUp(amount, unit int64) int64 { return (amount + unit - 1) / unit * unit }

func withMargin(amount float64, unit int64) int64 {
	return roundUp(int64(math.Ceil(amount*(1+margin))), unit)
}

// advise returns settings that do for the shape that needs most. It never makes a VM smaller than it is.
// guestMilliCPU is the shim's overhead_vcpus.
func advise(o *result.Overhead, declared room.Resources, guestMilliCPU int64) *result.OverheadAdvice {
	var guestNeeds, hostNeeds int64
	var sandboxCPU, guestCPU float64
	// added has what the shim now adds to each limit. They differ where it rounds a VM's size.
	var added []int64
	// With no busy CPU of some shape, the CPU that is declared now stays.
	hasBusyCPU := true
	for _, s := range o.Shapes {
		guestNeeds = max(guestNeeds, s.GuestMemory)
		// A pod that did not get to its limit lacks the page tables of the rest, in the hypervisor and in virtiofsd.
		if s.HostMemory > 0 {
			hostNeeds = max(hostNeeds, s.HostMemory+max(s.VMMemory-s.GuestMemory-s.Filled, 0)/256)
		}
		addedNow := max(s.VMMemory-s.Shape.Memory, 0)
		if s.VMMemory > 0 {
			added = append(added, addedNow)
		}
		// A kill shows that a share was too small, even if its peak fell between two readings.
		if s.Outcome == result.KilledByGuest && s.OfflineMemory == 0 {
			guestNeeds = max(guestNeeds, addedNow)
		} else if s.Outcome == result.KilledByHost {
			hostNeeds = max(hostNeeds, declared.Memory-addedNow)
		}
		sandboxCPU = max(sandboxCPU, ptr.Deref(s.IdleCPU, 0), ptr.Deref(s.BusyCPU, 0))
		guestCPU = max(guestCPU, ptr.Deref(s.GuestCPU, 0))
		hasBusyCPU = hasBusyCPU && s.BusyCPU != nil
	}
	if hostNeeds == 0 {
		return nil
	}
	advice := &result.OverheadAdvice{}
	advice.PodFixed.Memory = withMargin(float64(hostNeeds), memoryUnit)
	if len(added) > 0 {
		advice.LeastGuestMemory = withMargin(float64(guestNeeds), memoryUnit)
		if o.MemorySetting != runtimes.OverheadMemory {
			advice.LeastGuestMemory = max(advice.LeastGuestMemory, goShimMinMemory)
		}
		advice.Guest.Memory = max(advice.LeastGuestMemory, slices.Min(added))
		if hasBusyCPU && o.MemorySetting == runtimes.OverheadMemory {
			advice.Guest.MilliCPU = max(withMargin(1000*guestCPU, cpuUnit), cpuUnit, guestMilliCPU)
		}
		// A guest may touch all that it is given.
		advice.PodFixed.Memory += roundUp(max(advice.LeastGuestMemory, slices.Max(added)), memoryUnit)
	}
	advice.PodFixed.MilliCPU = max(withMargin(1000*sandboxCPU, cpuUnit), advice.Guest.MilliCPU+cpuUnit)
	if !hasBusyCPU {
		advice.PodFixed.MilliCPU = max(advice.PodFixed.MilliCPU, declared.MilliCPU)
	}
	return advice
}
