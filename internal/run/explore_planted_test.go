package run

import (
	"strings"
	"testing"
	"testing/synctest"

	"podchurn/internal/result"
	"podchurn/internal/sim"
)

const podsPerPlantedFault = 1000

// exploreFor returns the first finding within podsPerPlantedFault pods, or nil.
func exploreFor(e *exploration, bugs []sim.Bug) *result.Discovery {
	e.config.FailFast = true
	s := e.run(clusterWith(e.config.Load.Seed, bugs...))
	if len(s.Explore.Findings) == 0 {
		return nil
	}
	return &s.Explore.Findings[0]
}

func TestGuidanceNeedsAtMostHalfThePods(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some minutes")
	}
	const seeds = 20
	var guided, unguided int
	for _, fault := range plantedFaults {
		pods, misses := map[bool]int{}, map[bool]int{}
		least := map[string]int{}
		for seed := range int64(seeds) {
			for _, isUnguided := range []bool{false, true} {
				synctest.Test(t, func(t *testing.T) {
					e := newExploration(t, podsPerPlantedFault, 100+seed)
					e.options.Unguided = isUnguided
					if d := exploreFor(e, fault.bugs); d != nil {
						pods[isUnguided] += d.After
						if !isUnguided {
							least[strings.Join(d.Features, " ")]++
						}
					} else {
						// That understates what it needs.
						pods[isUnguided] += podsPerPlantedFault
						misses[isUnguided]++
					}
				})
			}
		}
		t.Logf("%s: a mean of %d pods (%d misses), and unguided %d (%d misses)",
			fault.name, pods[false]/seeds, misses[false], pods[true]/seeds, misses[true])
		t.Log(fault.needs, least)
		guided += pods[false]
		unguided += pods[true]
	}
	if t.Logf("in all: %d pods, and unguided %d", guided/seeds, unguided/seeds); 2*guided > unguided {
		t.Error("guidance does not halve the pods")
	}
}
