package stats

import (
	"errors"
	"math"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"gonum.org/v1/gonum/stat/distuv"

	"podchurn/internal/model"
)

// Class is the outcome of one RuntimeClass, in a run of several.
type Class struct {
	Group
	Ran int `json:"ran"`
	// Latency leaves out the API calls, which no class has a part in.
	Latency map[model.Latency]Latency `json:"latency"`
}

func (c *Counts) class(name string) *Class {
	if c.Classes == nil {
		c.Classes = map[string]*Class{}
	}
	if c.Classes[name] == nil {
		c.Classes[name] = &Class{Group: newGroup(), Latency: map[model.Latency]Latency{}}
	}
	return c.Classes[name]
}

func (c *Class) merge(more *Class) (err error) {
	c.add(&more.Group)
	c.Ran += more.Ran
	for name, latency := range more.Latency {
		sum, undecoded := c.Latency[name].Plus(latency)
		c.Latency[name], err = sum, errors.Join(err, undecoded)
	}
	return err
}

// Difference is how far one median is above another, with 95% bounds.
type Difference struct{ Ms, LowMs, HighMs float64 }

// MedianDifference returns a's median less b's, or false where one has too few samples for bounds. Each median's
// own come from its order statistics, and Newcombe's square-and-add method joins them: no distribution is assumed.
func MedianDifference(a, b Latency) (Difference, bool) {
	ha, errA := a.Decode()
	hb, errB := b.Decode()
	if errA != nil || errB != nil {
		return Difference{}, false
	}
	belowA, aboveA, okA := medianMargins(ha)
	belowB, aboveB, okB := medianMargins(hb)
	d := a.P50Ms - b.P50Ms
	return Difference{d, d - math.Hypot(belowA, aboveB), d + math.Hypot(aboveA, belowB)}, okA && okB
}

// medianMargins needs six samples: fewer all fall on one side of the true median too often.
func medianMargins(h *hdr.PackedHistogram) (belowMs, aboveMs float64, ok bool) {
	n := float64(h.TotalCount())
	rank := math.Floor(n/2 - math.Sqrt(n)*0.98 + 1)
	for rank >= 1 && (distuv.Binomial{N: n, P: 0.5}).CDF(rank-1) > 0.025 {
		rank--
	}
	at := func(percentile float64) float64 { return Millis(h.ValueAtPercentile(percentile)) }
	if rank < 1 || n == 0 {
		return 0, 0, false
	}
	return at(50) - at(100*rank/n), at(100*(n+1-rank)/n) - at(50), true
}
