package run

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"podchurn/internal/result"
)

const podsPerPlantedFault = 1000

// leastPodOf matches the pods that have just what each planted fault needs, and what it takes to see it. Which
// container has a feature may decide the signature, so that is left open.
var leastPodOf = map[string]string{
	"exec-probe-under-cpu-limit": `(sidecar.run=stays )?\w+.limits=usual \w+.(readiness|liveness|startup)=exec( restartPolicy=OnFailure)?`,
	"no-restart-after-oom":       `main.run=oom main.limits=\w+ restartPolicy=OnFailure`,
	// A container whose handler exits 0 shows it as a missing restart, and not as a false success.
	"hook-status-taken-for-exit": `main.run=fails-later (main.postStart=exec|main.term=succeeds main.postStart=exec restartPolicy=OnFailure)`,
	"rollback-takes-shared-volume": `(main.run=missing-command )?main.volume=\w+ second.run=(stays|missing-command) second.volume=\w+( delete=settled\S+)?|` +
		`(main.volume=emptyDir second.run=bad-mount|main.run=bad-mount second.run=stays second.volume=emptyDir)( delete=settled\S+)?`,
	"sidecar-prestop-eats-sigterm": `sidecar.run=stays sidecar.term=\w+ sidecar.(readiness|startup)=tcp sidecar.preStop=exec ` +
		`main.term=handles main.(readiness|startup)=tcp grace=30s`,
	"streams-closed-by-neighbour-exit": `main.action=exec second.run=(fails|succeeds)|main.run=(fails|succeeds) second.run=stays second.action=exec`,
	// An init container that exits at once ends just as the pod starts, which is when it is deleted.
	"delete-between-inits":  `init.run=succeeds second-init.run=succeeds( delete=\S+)?`,
	"delete-races-own-exit": `\w+.run=fails-later( delete=\S+)?`,
}

func isLeastPod(fault string, d *result.Discovery) bool {
	return regexp.MustCompile(`^(` + leastPodOf[fault] + `)$`).MatchString(strings.Join(d.Features, " "))
}

// exploreFor returns the first finding within podsPerPlantedFault pods, or nil.
func exploreFor(e *exploration, fault plantedFault) *result.Discovery {
	e.config.FailFast = true
	s := e.run(clusterWith(e.config.Load.Seed, fault.bugs...))
	if len(s.Explore.Findings) == 0 {
		return nil
	}
	return &s.Explore.Findings[0]
}

// isShownByItsScenario runs the finding's scenario file with its fault, and without.
func isShownByItsScenario(e *exploration, fault plantedFault, d *result.Discovery) bool {
	seed := e.config.Load.Seed + 1
	return e.check(d, clusterWith(seed, fault.bugs...)).Fails(d.Rule) && e.check(d, clusterWith(seed)).Verdict == result.Pass
}

func TestExploreFindsAndShrinksEachPlantedFault(t *testing.T) {
	for _, fault := range plantedFaults {
		inVirtualTime(t, fault.name, func(t *testing.T) {
			e := newExploration(t, podsPerPlantedFault, 1)
			d := exploreFor(e, fault)
			if d == nil || !d.Shrunk || !isLeastPod(fault.name, d) || !isShownByItsScenario(e, fault, d) {
				t.Errorf("it needs %q, and the finding is %+v", fault.needs, d)
			}
		})
	}
}

// searchCost adds up the runs of one fault. A miss counts as podsPerPlantedFault, which understates it.
type searchCost struct{ pods, misses int }

func (c *searchCost) add(d *result.Discovery) {
	if d == nil {
		c.pods += podsPerPlantedFault
		c.misses++
	} else {
		c.pods += d.After
	}
}

func TestGuidanceNeedsAtMostHalfThePods(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some minutes")
	}
	const firstSeed, seeds = 200, 20
	var allGuided, allUnguided int
	for _, fault := range plantedFaults {
		var guided, unguided searchCost
		least := 0
		for seed := int64(firstSeed); seed < firstSeed+seeds; seed++ {
			synctest.Test(t, func(t *testing.T) {
				e := newExploration(t, podsPerPlantedFault, seed)
				d := exploreFor(e, fault)
				guided.add(d)
				switch {
				case d == nil || !isShownByItsScenario(e, fault, d):
					t.Errorf("%s, with the seed %d: %+v", fault.name, seed, d)
				case isLeastPod(fault.name, d):
					least++
				default:
					t.Logf("not the minimal pod: %v", d.Features)
				}

				e = newExploration(t, podsPerPlantedFault, seed)
				e.options.Unguided = true
				unguided.add(exploreFor(e, fault))
			})
		}
		t.Logf("%s: a mean of %d pods, and unguided %d with %d misses; %d of %d were shrunk to the minimal pod",
			fault.name, guided.pods/seeds, unguided.pods/seeds, unguided.misses, least, seeds)
		allGuided += guided.pods
		allUnguided += unguided.pods
	}
	if 2*allGuided > allUnguided {
		t.Errorf("%d pods, and unguided %d", allGuided/seeds, allUnguided/seeds)
	}
}
