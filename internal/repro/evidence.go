package repro

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// alpha is the significance level.
const alpha = 0.01

// WeighFactor tests whether a finding depends on a factor. It compares the counts that have a finding with the rest, and
// corrects for choosing that split afterwards: three findings on three of 200 nodes do not clear the other 197.
func WeighFactor(factor result.Factor, counts []result.Count) result.Question {
	counts = slices.DeleteFunc(slices.Clone(counts), func(c result.Count) bool { return c.Of == 0 })
	slices.SortFunc(counts, func(a, b result.Count) int {
		return cmp.Or(cmp.Compare(b.Rate(), a.Rate()), cmp.Compare(b.Of, a.Of), cmp.Compare(a.Name, b.Name))
	})
	q := result.Question{Factor: factor, Answer: result.Unknown, Counts: counts}
	showing := len(q.Showing())
	with := sum(counts[:showing])
	without := sum(counts[showing:])
	possibleSplits := math.Exp(combin.LogGeneralizedBinomial(float64(len(counts)), float64(showing)))
	switch {
	case slices.Contains(q.Showing(), result.LeftAlone):
		// A pod that trips the rule before its delete is in no stage's count, so the stages would wrongly seem clean.
		q.Answer = result.Spread
	case showing > 0 && showing < len(counts) && possibleSplits*pValue(with, without) < alpha:
		q.Answer = result.Confined
	case showing > 1:
		q.Answer = result.Spread
	}
	return q
}

func sum(counts []result.Count) (all result.Count) {
	for _, count := range counts {
		all.Pods += count.Pods
		all.Of += count.Of
	}
	return all
}

func pValue(a, b result.Count) float64 {
	return stats.Fisher(int64(a.Pods), int64(a.Of), int64(b.Pods), int64(b.Of))
}

// chooseSimplest returns the simplest of the counts whose rate is close to the highest. rank is lower for a simpler one.
func chooseSimplest(q *result.Question, rank func(name string) int) string {
	showing := slices.Clone(q.Counts[:len(q.Showing())])
	if len(showing) == 0 {
		return ""
	}
	lowerBound := func(c result.Count) float64 { return stats.RateOf(c.Pods, c.Of).Low }
	slices.SortStableFunc(showing, func(a, b result.Count) int { return cmp.Compare(lowerBound(b), lowerBound(a)) })
	best := showing[0]
	candidates := slices.DeleteFunc(showing, func(c result.Count) bool {
		return c.Rate() < best.Rate()/2 || c.Rate() < best.Rate() && pValue(c, best) < 0.05
	})
	return slices.MinFunc(candidates, func(a, b result.Count) int { return cmp.Compare(rank(a.Name), rank(b.Name)) }).Name
}

// triesToRuleOut is how many clean tries put the 95% bound under a rate.
func triesToRuleOut(rate float64) int {
	return int(math.Log(0.05)/math.Log1p(-min(rate, 0.999))) + 1
}
