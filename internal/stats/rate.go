package stats

import (
	"math"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/combin"
)

// Rate is how many pods did something, of those that could have, with 95% bounds.
type Rate struct {
	Pods int     `json:"pods"`
	Of   int     `json:"of"`
	Rate float64 `json:"rate"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// RateOf gives exact (Clopper-Pearson) bounds. With a count of zero there is no lower bound, so
// the whole 5% goes to the upper one.
func RateOf(pods, of int) Rate {
	of = max(of, pods)
	r := Rate{Pods: pods, Of: of, High: 1}
	k := float64(pods)
	n := float64(of)
	switch {
	case of == 0:
	case pods == 0:
		r.High = -math.Expm1(math.Log(0.05) / n)
	default:
		r.Rate = k / n
		r.Low = mathext.InvRegIncBeta(k, n-k+1, 0.025)
		if pods < of {
			r.High = mathext.InvRegIncBeta(k+1, n-k, 0.975)
		}
	}
	return r
}

// Fisher is Fisher's exact test of a of aOf against b of bOf, one-sided in the direction seen.
func Fisher(a, aOf, b, bOf int64) float64 {
	if aOf <= 0 || bOf <= 0 || a < 0 || b < 0 || a > aOf || b > bOf {
		return 1
	}
	if float64(a)*float64(bOf) > float64(b)*float64(aOf) {
		return Fisher(b, bOf, a, aOf)
	}
	choose := func(n, k int64) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	cases := a + b
	p := 0.0
	for inB := b; inB <= min(cases, bOf); inB++ {
		p += math.Exp(choose(bOf, inB) + choose(aOf, cases-inB) - choose(aOf+bOf, cases))
	}
	return min(p, 1)
}
