package verify

import (
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(statusRules, Rule{
	Name: "duplicate-ip", Reports: []string{k8s + "#43910"},
	Expected: "No two live pods have the same address.",
	Summary:  "Two live pods keep the same address.",
	Cause:    "The network plugin released an address that was still in use.",
	start:    duplicateIP,
})

// staleAddressTimeout is how long a stale status may show an address that another pod now has.
const staleAddressTimeout = 30 * time.Second

// liveAddress is the address that a pod has a right to keep, if any.
func liveAddress(p *facts.Pod) string {
	if p.Latest == nil || p.Has(model.Gone) || p.AwaitsRelist || p.Latest.Spec.HostNetwork || p.IsTerminal() || p.IsDeleted() || p.Disruption != "" || p.Host == nil || p.Host.Down || !p.Any((*facts.Container).IsRunning) {
		return ""
	}
	return p.Latest.Status.PodIP
}

// duplicateIP blames the earlier holder of an address. Its status may only be stale, so it must
// confirm the address in a new status, outlast staleAddressTimeout, or end a saved stream with it.
func duplicateIP(run *facts.Run) checks {
	type claim struct {
		address       string
		ipConflict    *facts.Pod
		conflictSince time.Time
	}
	claims, holders := map[*facts.Pod]*claim{}, map[string]*facts.Pod{}
	release := func(p *facts.Pod) {
		if own := claims[p]; own != nil && holders[own.address] == p {
			delete(holders, own.address)
		}
		delete(claims, p)
	}
	return checks{
		timed: true, forget: release,
		exposed: func(p *facts.Pod) bool { return liveAddress(p) != "" },
		check: func(p *facts.Pod) []candidate {
			own, address := claims[p], liveAddress(p)
			switch {
			case own == nil || own.address != address:
				if release(p); address != "" {
					if earlier := claims[holders[address]]; earlier != nil && !holders[address].AwaitsRelist {
						earlier.ipConflict, earlier.conflictSince = p, run.Now
					}
					claims[p], holders[address] = &claim{address: address}, p
				}
			case own.ipConflict != nil && liveAddress(own.ipConflict) == address && (p.Previous != nil || run.Over && !run.IsOwnRun || p.Expired(own.conflictSince, staleAddressTimeout)):
				return []candidate{{detail: fmt.Sprintf("it shares %s with pod %s", address, own.ipConflict.Name)}}
			}
			return nil
		},
	}
}
