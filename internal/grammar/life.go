package grammar

import "slices"

// This file works out what becomes of a case's containers when the pod is left alone.

// startOrder lists the slots that have a container.
func (c *Case) startOrder() []Slot {
	order := []Slot{Sidecar, Init, SecondInit, Main, Second}
	if c.chosen[Pod][SidecarOrder] == last {
		order = []Slot{Init, SecondInit, Sidecar, Main, Second}
	}
	return slices.DeleteFunc(order, func(slot Slot) bool { return c.run(slot) == "" })
}

// isRefused reports whether the runtime cannot start the container.
func (c *Case) isRefused(slot Slot) bool { return isOneOf(c.run(slot), missing, badMount) }

// blocks reports whether the containers after this one never start.
func (c *Case) blocks(slot Slot) bool {
	return !slot.isRegular() && c.isRefused(slot) || slot.isInit() && isOneOf(c.run(slot), fails, stays)
}

func (c *Case) isBlocked(slot Slot) bool {
	order := c.startOrder()
	return slices.ContainsFunc(order[:max(slices.Index(order, slot), 0)], c.blocks)
}

// failsHook reports whether the kubelet kills each instance of the container, for its postStart hook.
func (c *Case) failsHook(slot Slot) bool { return isOneOf(c.chosen[slot][PostStart], fails, missing) }

// failsProbe reports whether the kubelet kills the container's first instance, for its liveness probe.
func (c *Case) failsProbe(slot Slot) bool { return c.chosen[slot][Liveness] == fails }

// endsOnce reports whether the container's first instance ends, and a later one would not end in that way.
func (c *Case) endsOnce(slot Slot) bool { return c.run(slot) == failsOnce || c.failsProbe(slot) }

// firstEnds reports whether the container's first instance ends with no delete.
func (c *Case) firstEnds(slot Slot) bool {
	return c.run(slot) != "" && !c.isBlocked(slot) && (c.run(slot) != stays || c.failsHook(slot) || c.failsProbe(slot))
}

func (c *Case) exitsZero(slot Slot) bool { return isOneOf(c.run(slot), succeeds, succeedsIn) }

// restarts reports whether the kubelet starts the container again.
func (c *Case) restarts(slot Slot) bool {
	policy := c.chosen[Pod][RestartPolicy]
	switch {
	case !c.firstEnds(slot):
		return false
	case slot == Sidecar:
		return true
	case c.exitsZero(slot):
		return policy == always && slot.isRegular()
	default:
		return policy != ""
	}
}

func (c *Case) endsForGood(slot Slot) bool { return c.firstEnds(slot) && !c.restarts(slot) }

// Ends reports whether the pod comes to the phase Succeeded or Failed.
func (c *Case) Ends() bool {
	for _, slot := range c.startOrder() {
		if c.blocks(slot) {
			return c.endsForGood(slot)
		}
	}
	secondEnds := c.run(Second) == "" || c.endsForGood(Second)
	return c.endsForGood(Main) && secondEnds && c.chosen[Pod][MoreContainers] == ""
}

// lasts reports whether the container comes to an instance that runs until the pod is deleted.
func (c *Case) lasts(slot Slot) bool {
	switch {
	case c.run(slot) == "" || c.isBlocked(slot) || c.Ends():
		return false
	case c.endsOnce(slot):
		return c.restarts(slot) && !slot.isInit()
	default:
		return !c.firstEnds(slot)
	}
}

// becomesReady reports whether a probe shows that the container's script has set itself up.
func (c *Case) becomesReady(slot Slot) bool {
	own := &c.chosen[slot]
	return c.lasts(slot) && own[Readiness] != fails && (own[Readiness] != "" || own[Startup] != "")
}

// checksLiveness reports whether the container's liveness probe must pass from its first try.
func (c *Case) checksLiveness(slot Slot) bool {
	own := &c.chosen[slot]
	// The kubelet holds it back until the startup probe has reached the server.
	hasServer := isOneOf(own[Startup], tcp, http) && c.lasts(slot)
	return own[Liveness] == exec || isOneOf(own[Liveness], tcp, http) && hasServer
}

// mustHandleTerm reports whether the container is sure to have its SIGTERM handler in place, and time to run it.
func (c *Case) mustHandleTerm(slot Slot) bool {
	own := &c.chosen[slot]
	hasTime := c.chosen[Pod][Grace] == long && own[PreStop] != hangs
	if own[Term] == "" || !hasTime || !c.becomesReady(slot) || c.failsProbe(slot) {
		return false
	}
	if slot != Sidecar {
		return true
	}
	// A sidecar gets SIGTERM only once the others have ended, and they may use up the grace period.
	mayUseUpGrace := func(other Slot) bool {
		return other != Sidecar && !c.endsForGood(other) && !c.isBlocked(other) && !c.mustHandleTerm(other) && !c.initialises(other)
	}
	return c.chosen[Pod][MoreContainers] == "" && !slices.ContainsFunc(c.startOrder(), mayUseUpGrace)
}

// initialises reports whether an init container succeeds in the end.
func (c *Case) initialises(slot Slot) bool { return slot.isInit() && !c.blocks(slot) }

// mayNotBoot reports whether the pod's limits can leave its VM too small. runtime-rs adds little to them.
func (c *Case) mayNotBoot() (isSmall bool) {
	for _, slot := range containerSlots {
		switch c.chosen[slot][Limits] {
		case usual, memoryOnly:
			return false
		case small, cpuOnly:
			isSmall = true
		default:
		}
	}
	return isSmall
}
