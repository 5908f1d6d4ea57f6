package repro

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// This file says what counts show.

// alpha is the chance below which a difference is taken to be real.
const alpha = 0.01

// weigh answers a question from its counts. It sets those with a case against the rest, and allows for having
// drawn that line afterwards: three cases on three of 200 nodes say nothing against the other 197.
func weigh(factor result.Factor, counts []result.Count) result.Question {
	counts = slices.DeleteFunc(slices.Clone(counts), func(c result.Count) bool { return c.Of == 0 })
	slices.SortFunc(counts, func(a, b result.Count) int {
		return cmp.Or(cmp.Compare(b.Rate(), a.Rate()), cmp.Compare(b.Of, a.Of), cmp.Compare(a.Name, b.Name))
	})
	q := result.Question{Factor: factor, Answer: result.Unknown, Counts: counts}
	showing := len(q.Showing())
	with, without := sum(counts[:showing]), sum(counts[showing:])
	lines := math.Exp(combin.LogGeneralizedBinomial(float64(len(counts)), float64(showing)))
	switch {
	case slices.Contains(q.Showing(), result.LeftAlone):
		// A pod that shows it before its delete is in no stage's count, so those can only seem clean.
		q.Answer = result.Spread
	case showing > 0 && showing < len(counts) && lines*differ(with, without) < alpha:
		q.Answer = result.Confined
	case showing > 1:
		q.Answer = result.Spread
	}
	return q
}

func sum(counts []result.Count) (all result.Count) {
	for _, count := range counts {
		all.Pods, all.Of = all.Pods+count.Pods, all.Of+count.Of
	}
	return all
}

func differ(a, b result.Count) float64 {
	return stats.Fisher(int64(a.Pods), int64(a.Of), int64(b.Pods), int64(b.Of))
}

// choose returns the simplest of the counts that show the fault about as readily as any. rank is lower for a simpler one.
func choose(q *result.Question, rank func(name string) int) string {
	showing := slices.Clone(q.Counts[:len(q.Showing())])
	if len(showing) == 0 {
		return ""
	}
	surely := func(c result.Count) float64 { return stats.RateOf(c.Pods, c.Of).Low }
	slices.SortStableFunc(showing, func(a, b result.Count) int { return cmp.Compare(surely(b), surely(a)) })
	best := showing[0]
	candidates := slices.DeleteFunc(showing, func(c result.Count) bool {
		return c.Rate() < best.Rate()/2 || c.Rate() < best.Rate() && differ(c, best) < 0.05
	})
	return slices.MinFunc(candidates, func(a, b result.Count) int { return cmp.Compare(rank(a.Name), rank(b.Name)) }).Name
}

// triesToRuleOut is how many clean tries put the 95% bound under a rate.
func triesToRuleOut(rate float64) int {
	return int(math.Log(0.05)/math.Log1p(-min(rate, 0.999))) + 1
}
