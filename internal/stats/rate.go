package stats

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// Rate is how many pods did something, of those that could have, with 95% bounds.
type Rate struct {
	Pods int     `json:"pods"`
	Of   int     `json:"of"`
	Rate float64 `json:"rate"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// RateOf gives exact (Clopper-Pearson) bounds. With no case seen there is no lower side, so
// the whole 5% goes to the upper one.
func RateOf(pods, of int) Rate {
	of = max(of, pods)
	r := Rate{Pods: pods, Of: of, High: 1}
	k, n := float64(pods), float64(of)
	switch {
	case of == 0:
	case pods == 0:
		r.High = -math.Expm1(math.Log(0.05) / n)
	default:
		r.Rate, r.Low = k/n, mathext.InvRegIncBeta(k, n-k+1, 0.025)
		if pods < of {
			r.High = mathext.InvRegIncBeta(k+1, n-k, 0.975)
		}
	}
	return r
}
