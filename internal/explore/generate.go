package explore

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"podchurn/internal/grammar"
	"podchurn/internal/model"
	"podchurn/internal/workload"
)

const (
	// climbSteps is how many changes are tried on a pod, to make it cover more.
	climbSteps = 300
	// A neighbour is neighbourSteps from its parent at most, and a moment is the best of momentCandidates.
	neighbourSteps, momentCandidates = 32, 128
	// Pairs come first for as long as a pod can add manyPairs. The rest are covered along the way.
	manyPairs = 2 * 12
	// recentRecords are those whose neighbours and moments are tried. Older ones have had their turn.
	recentRecords = 256
)

// Generator chooses the pods of a round. They depend on its fields alone.
type Generator struct {
	Seed    int64
	History *History
	// Avoids says which pods the cluster cannot run, or would only show again what is known.
	Avoids func(grammar.Case) bool
	// Chaos is each fault's share of the pods, and ChaosStages has the stage of those that have only one.
	Chaos       map[model.Fault]float64
	ChaosStages map[model.Fault]model.FaultStage
	// Unguided draws every pod at random. It is the baseline that guidance is measured against.
	Unguided bool
}

// round is the state of one call of Round.
type round struct {
	*Generator
	dice grammar.Dice
	// covered includes the pods of this round.
	covered *coverage
	// parents showed something new, and timed have a timeline.
	parents, timed []*Record
}

// Round returns the next n pods. A shorter round is a prefix of a longer one.
func (g *Generator) Round(n int) (tries []Try) {
	r := &round{Generator: g, covered: g.History.covered.clone()}
	r.parents = g.latest(func(record *Record) bool { return len(record.Signs) > 0 })
	r.timed = g.latest(func(record *Record) bool { return record.Timeline != nil && len(record.Timeline.Transitions) > 0 })
	for number := g.History.Pods; len(tries) < n; number++ {
		random := rand.New(rand.NewPCG(uint64(g.Seed), uint64(number))) //nolint:gosec // Runs must repeat by seed.
		r.dice = grammar.Dice{Rand: random, Boot: g.History.boot()}
		try := r.choose(number)
		r.covered.add(try.Case, try.Moments)
		tries = append(tries, r.withChaos(try))
	}
	return tries
}

func (g *Generator) latest(isWanted func(*Record) bool) (records []*Record) {
	for i := len(g.History.Records) - 1; i >= 0 && len(records) < recentRecords; i-- {
		if record := &g.History.Records[i]; isWanted(record) {
			records = append(records, record)
		}
	}
	return records
}

func (r *round) choose(number int) Try {
	random := r.draw()
	if r.Unguided {
		return Try{Case: random}
	}
	covering, gain := r.climb(random, climbSteps)
	lanes := laterLanes
	if gain.pairs >= manyPairs {
		lanes = firstLanes
	}
	if try, ok := lanes[number%len(lanes)](r); ok {
		return try
	}
	return Try{Case: covering}
}

// A lane chooses a pod in its own way, or returns false to leave it to the one that covers most.
type lane func(*round) (Try, bool)

func cover(*round) (Try, bool) { return Try{}, false }

// The pods take turns in these lanes: while many pairs are left to cover, and after that.
var (
	firstLanes = []lane{cover, cover, (*round).moment}
	laterLanes = []lane{cover, (*round).moment, (*round).neighbour, cover, (*round).moment}
)

// draw takes features out of a random pod until it is not avoided.
func (r *round) draw() grammar.Case {
	c := r.dice.Case()
	for r.Avoids(c) && len(c.Features()) > 0 {
		c = r.dice.Smaller(c)
	}
	return c
}

// climb changes a pod step by step, and keeps each change with which it covers no less.
func (r *round) climb(c grammar.Case, steps int) (grammar.Case, gain) {
	best := r.covered.gainOf(c)
	for range steps {
		next := r.dice.Neighbour(c)
		if gain := r.covered.gainOf(next); gain.score() >= best.score() && !r.Avoids(next) {
			c = next
			best = gain
		}
	}
	return c, best
}

// neighbour changes a pod that showed something new in a few features.
func (r *round) neighbour() (Try, bool) {
	if len(r.parents) == 0 {
		return Try{}, false
	}
	parent := r.parents[r.dice.IntN(len(r.parents))].Case
	c, _ := r.climb(parent, neighbourSteps)
	return Try{Case: c}, c != parent
}

// moment sends a pod again, with its delete near one of its transitions. It prefers a window that the pod's
// features have not been deleted in.
func (r *round) moment() (best Try, ok bool) {
	bestGain := -1
	for i := 0; i < momentCandidates && len(r.timed) > 0; i++ {
		record := r.timed[r.dice.IntN(len(r.timed))]
		timeline := record.Timeline
		window := r.dice.IntN(len(windowEdges) - 1)
		offset := windowEdges[window] + time.Duration(r.dice.Int64N(int64(windowEdges[window+1]-windowEdges[window])))
		at := time.Duration(timeline.Transitions[r.dice.IntN(len(timeline.Transitions))].At) + offset
		moments := timeline.momentsAt(at)
		gain := r.covered.gainAt(moments, record.Case.Kept().Profile().Pod)
		if gain <= bestGain {
			continue
		}
		if c, isTimed := timeline.deleteAt(record.Case, at); isTimed && !r.Avoids(c) {
			best = Try{Case: c, Moments: moments}
			bestGain = gain
		}
	}
	return best, bestGain >= 0
}

// withChaos gives each fault its share of the pods. The fault then decides the moment of the delete.
func (r *round) withChaos(try Try) Try {
	draw := r.dice.Float64()
	for _, fault := range slices.Sorted(maps.Keys(r.Chaos)) {
		draw -= r.Chaos[fault]
		if draw >= 0 {
			continue
		}
		stage, isGiven := r.ChaosStages[fault]
		if !isGiven {
			stage = model.FaultStages[r.dice.IntN(len(model.FaultStages))]
		}
		plan := workload.PlanFault(fault, stage, r.dice.Float64())
		// The start latency of generated pods varies with their features, so a time repeats better than an aim.
		plan.Delay += model.Duration(time.Duration(plan.Aim * float64(r.dice.Boot)).Round(time.Millisecond))
		plan.Aim = 0
		hit := try.Case.WithChaos(plan)
		if stage.NeedsRunningPod() && hit.Ends() || r.Avoids(hit) {
			return try
		}
		return Try{Case: hit}
	}
	return try
}
