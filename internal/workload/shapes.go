package workload

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"podchurn/internal/model"
)

// Shaped is the open-loop load of a shape, for that long, or with no end if length is zero. A ramp needs a length.
func Shaped(shape model.Shape, length time.Duration, random *rand.Rand) Pacer {
	var stream Pacer
	switch {
	case shape.QPS == 0:
		return &wavePacer{shape: shape, length: length}
	case shape.Arrivals == model.Poisson:
		stream = &streamPacer{shape: shape, length: length, gap: random.ExpFloat64, area: random.ExpFloat64()}
	case shape.RampTo > 0:
		stream = &streamPacer{shape: shape, length: length, gap: func() float64 { return 1 }}
	default:
		stream = Even(shape.QPS, length)
	}
	if shape.Burst == 0 {
		return stream
	}
	return &mergedPacer{a: peek(stream), b: peek(&wavePacer{shape: shape, length: length})}
}

// streamPacer puts a slot wherever the area under its rate has grown by one more gap. Gaps of 1 give an
// even ramp, and exponential ones a Poisson process.
type streamPacer struct {
	shape  model.Shape
	length time.Duration
	gap    func() float64
	area   float64
}

func (p *streamPacer) Rate() float64 { return p.shape.RateAt(0.5) }

func (p *streamPacer) Next() (Slot, bool) {
	first, slope := p.shape.QPS, 0.0
	if p.length > 0 {
		if p.area >= p.Rate()*p.length.Seconds()-1e-6 {
			return Slot{Due: p.length}, false
		}
		slope = (p.shape.RateAt(1) - first) / p.length.Seconds()
	}
	rate := math.Sqrt(first*first + 2*slope*p.area)
	slot := Slot{Due: model.Seconds(2 * p.area / (first + rate)), MaxDelay: max(minDelay, model.Seconds(1/rate))}
	p.area += p.gap()
	return slot, true
}

// longestSingleWave is how long a wave with none after it may take to send.
const longestSingleWave = 5 * time.Minute

type wavePacer struct {
	shape  model.Shape
	length time.Duration
	slots  int
}

func (p *wavePacer) Rate() float64 {
	every := time.Duration(p.shape.BurstEvery)
	waves := 1.0
	if every > 0 && p.length > 0 {
		waves = math.Ceil(float64(p.length) / float64(every))
	}
	if span := cmp.Or(p.length, every); span > 0 {
		return waves * float64(p.shape.Burst) / span.Seconds()
	}
	return 0
}

func (p *wavePacer) Next() (Slot, bool) {
	wave := 1 + p.slots/p.shape.Burst
	due := p.shape.WaveDue(wave)
	isSingleWave := due == 0
	isPastEnd := p.length > 0 && due >= p.length
	if wave > 1 && (isSingleWave || isPastEnd) {
		return Slot{Due: p.length}, false
	}
	p.slots++
	return Slot{Due: due, MaxDelay: cmp.Or(time.Duration(p.shape.BurstEvery), longestSingleWave), Wave: wave}, true
}

// peeked is a pacer, and what its Next will return.
type peeked struct {
	Pacer
	slot Slot
	ok   bool
}

func peek(pacer Pacer) peeked {
	slot, ok := pacer.Next()
	return peeked{pacer, slot, ok}
}

type mergedPacer struct{ a, b peeked }

func (p *mergedPacer) Rate() float64 { return p.a.Rate() + p.b.Rate() }

func (p *mergedPacer) Next() (Slot, bool) {
	first := &p.a
	if p.b.ok && (!p.a.ok || p.b.slot.Due < p.a.slot.Due) {
		first = &p.b
	}
	slot, ok := first.slot, first.ok
	*first = peek(first.Pacer)
	return slot, ok
}
