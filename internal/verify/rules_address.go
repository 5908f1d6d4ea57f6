package verify

import (
	"fmt"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

var _ = register(statusRules, Rule{
	Name:     "duplicate-ip",
	Reports:  []string{k8s + "#43910"},
	Expected: "No two live pods have the same address.",
	Summary:  "Two live pods keep the same address.",
	Cause:    "The network plugin released an address that was still in use.",
	start:    duplicateIP,
})

// staleAddressTimeout is how long a stale status may show an address that another pod now has.
const staleAddressTimeout = 30 * time.Second

// liveAddress is the pod's IP, if the pod is running and so must have it to itself.
func liveAddress(p *facts.Pod) string {
	switch {
	case p.Latest == nil || p.Has(model.Gone) || p.AwaitsRelist:
		return ""
	case p.IsTerminal() || p.IsDeleted() || p.Disruption != "":
		return ""
	case p.Host == nil || p.Host.Down || p.Latest.Spec.HostNetwork || !p.Any((*facts.Container).IsRunning):
		return ""
	default:
		return p.Latest.Status.PodIP
	}
}

// ipClaim is a pod's use of an IP.
type ipClaim struct {
	address string
	// conflict is the pod that got the same IP later, at conflictSince.
	conflict      *facts.Pod
	conflictSince time.Time
}

// ipClaims is the state of duplicate-ip.
type ipClaims struct {
	byPod map[*facts.Pod]*ipClaim
	// holders has the latest pod to get each IP.
	holders map[string]*facts.Pod
}

func (c ipClaims) release(p *facts.Pod) {
	if own := c.byPod[p]; own != nil && c.holders[own.address] == p {
		delete(c.holders, own.address)
	}
	delete(c.byPod, p)
}

func (c ipClaims) claim(p *facts.Pod, address string) {
	holder := c.holders[address]
	if earlier := c.byPod[holder]; earlier != nil && !holder.AwaitsRelist {
		earlier.conflict = p
		earlier.conflictSince = p.Run.Now
	}
	c.byPod[p] = &ipClaim{address: address}
	c.holders[address] = p
}

// check blames the earlier holder of an IP. Its status may only be stale, so it must show the IP again in a
// new status, keep it for staleAddressTimeout, or still have it at the end of a saved stream.
func (c ipClaims) check(p *facts.Pod) []candidate {
	own := c.byPod[p]
	address := liveAddress(p)
	if own == nil || own.address != address {
		c.release(p)
		if address != "" {
			c.claim(p, address)
		}
		return nil
	}
	if own.conflict == nil || liveAddress(own.conflict) != address {
		return nil
	}
	isNewStatus := p.Previous != nil
	streamEnded := p.Run.Over && !p.Run.IsOwnRun
	if isNewStatus || streamEnded || p.Expired(own.conflictSince, staleAddressTimeout) {
		return []candidate{{detail: fmt.Sprintf("it shares %s with pod %s", address, own.conflict.Name)}}
	}
	return nil
}

// duplicateIP returns the checks for one run.
func duplicateIP(*facts.Run) checks {
	claims := ipClaims{byPod: map[*facts.Pod]*ipClaim{}, holders: map[string]*facts.Pod{}}
	return checks{
		timed:   true,
		exposed: func(p *facts.Pod) bool { return liveAddress(p) != "" },
		check:   claims.check,
		forget:  claims.release,
	}
}
