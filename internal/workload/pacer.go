package workload

import (
	"time"

	"golang.org/x/time/rate"
)

// pacer is an open schedule: each slot follows from the one before, never from the clock, so
// nothing that the cluster does can slow it.
type pacer struct {
	limiter  *rate.Limiter
	due      time.Time
	interval time.Duration
	// timeout is how late a slot may still be used. Later ones would add up to a burst.
	timeout time.Duration
}

func newPacer(qps float64, start time.Time) *pacer {
	p := &pacer{limiter: rate.NewLimiter(rate.Limit(qps), 1), due: start}
	p.interval = time.Duration(float64(time.Second) / qps)
	p.timeout = max(500*time.Millisecond, p.interval)
	p.limiter.ReserveN(start, 1)
	return p
}

func (p *pacer) advance() { p.due = p.due.Add(p.limiter.ReserveN(p.due, 1).DelayFrom(p.due)) }
