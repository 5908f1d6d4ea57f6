package verify

import (
	"fmt"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(timeoutRules, Rule{
	Name:     "death-unreported",
	Needs:    "a run with --chaos, and a kill that hit a container",
	Headline: true,
	Expected: "When a process of a pod's sandbox dies, its containers are reported as terminated.",
	Summary:  "A container went on being reported as running after its sandbox had been killed.",
	Cause:    "The shim or the runtime did not notice the death. Nothing restarts such a pod, and Services keep sending it traffic.",
	checks: checks{
		check:   eachContainer(deathUnreported),
		timed:   true,
		exposed: func(p *facts.Pod) bool { return len(p.Fault.Containers) > 0 && !p.IsFreezeVictim() },
		isOpen:  anyContainer(isDeathUnshown),
	},
}, Rule{
	Name:     "freeze-unnoticed",
	Needs:    "a run with --chaos freeze-vm, and a freeze that hit a container",
	Bounded:  true,
	Expected: "When a pod's VM stops responding, the runtime ends it and reports its containers as terminated.",
	Summary:  "A container went on being reported as running while its VM was frozen.",
	Cause:    "The shim's health check hangs, or is too slow. The Go shim's has no timeout. Services keep sending the pod traffic.",
	checks: checks{
		check:   eachContainer(deathUnreported),
		timed:   true,
		exposed: func(p *facts.Pod) bool { return len(p.Fault.Containers) > 0 && p.IsFreezeVictim() },
		// An end that only a delete brought about does not show that the runtime noticed.
		isOpen: func(p *facts.Pod) bool { return p.Any(isDeathUnshown) || p.Fault.DeletedWhileUnshown },
	},
})

// isDeathUnshown reports whether the status lacks a death that it must show.
func isDeathUnshown(c *facts.Container) bool {
	// A guest, and the workload in it, can outlive its virtiofsd.
	mayBeAlive := c.Pod.Plan.Chaos.Fault == model.KillVirtiofsd && c.Pod.HasResource(model.Hypervisor)
	return c.ShownRunningAfterKill() && !mayBeAlive
}

func deathUnreported(c *facts.Container) candidate {
	p := c.Pod
	limit := p.DeathTimeout()
	if !p.Fault.Overdue || !isDeathUnshown(c) {
		return candidate{}
	}
	return candidate{
		detail:     fmt.Sprintf("it is still shown as running, %s after %s", model.Duration(limit), p.DescribeFault()),
		limit:      limit,
		since:      p.Fault.AnsweredAt,
		extendable: true,
	}
}
