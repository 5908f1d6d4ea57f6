package workload

import (
	"time"

	"golang.org/x/time/rate"
)

// Pacer is a schedule of creates. Nothing that the cluster does can slow it.
type Pacer interface {
	// Next returns the next slot. After the last one it returns false, and when the load ends.
	Next() (slot Slot, ok bool)
	// Rate is the pods a second that the load is meant to reach, or zero if it has no such target.
	Rate() float64
}

// Slot is a chance to create one pod.
type Slot struct {
	// Due counts from the load's start. MaxDelay is how late the slot may still be used: later
	// ones would add up to a burst.
	Due, MaxDelay time.Duration
	// Optional slots are not missed if they cannot be used.
	Optional bool
	// Wave counts from 1. The slots of a wave are all due at once, and wait for their turn at the API server.
	Wave int
}

const minDelay = 500 * time.Millisecond

type evenPacer struct {
	limiter     *rate.Limiter
	due, length time.Duration
}

// Even is an open-loop load: qps slots a second for that long, or with no end if length is zero.
func Even(qps float64, length time.Duration) Pacer {
	p := &evenPacer{limiter: rate.NewLimiter(rate.Limit(qps), 1), length: length}
	p.limiter.ReserveN(time.Unix(0, 0), 1)
	return p
}

func (p *evenPacer) Rate() float64 { return float64(p.limiter.Limit()) }

func (p *evenPacer) Next() (Slot, bool) {
	interval := time.Duration(float64(time.Second) / p.Rate())
	// The limiter rounds each interval down, which must not win an extra slot at the end.
	if p.length > 0 && p.due > 0 && p.length-p.due < interval/2 {
		return Slot{Due: p.length}, false
	}
	slot := Slot{Due: p.due, MaxDelay: max(minDelay, interval)}
	at := time.Unix(0, 0).Add(p.due)
	p.due += p.limiter.ReserveN(at, 1).DelayFrom(at)
	return slot, true
}

type closedPacer struct{ Pacer }

// Closed is a closed-loop load: it waits for room under --max-in-flight, and then sends at most qps pods a second.
func Closed(qps float64) Pacer { return closedPacer{Even(qps, 0)} }

func (closedPacer) Rate() float64 { return 0 }

func (p closedPacer) Next() (Slot, bool) {
	slot, ok := p.Pacer.Next()
	slot.Optional = true
	return slot, ok
}
