package workload

import (
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestPodsInFlightStopGrowingOnceAHoldHasLostSlots(t *testing.T) {
	const qps = 20_000
	for name, test := range map[string]struct {
		hold       time.Duration
		isOverload bool
	}{
		"a short hold": {hold: 100 * time.Millisecond},
		"a long hold":  {hold: 400 * time.Millisecond, isOverload: true},
	} {
		d, pools, missed := drive(Load{Pacer: Even(qps, 0), Workers: 100_000, MaxInFlight: 1e6})
		now := start
		// No pod ever goes, so each create adds one to those in flight.
		createsIn := func(span time.Duration) int {
			before := len(pools.creates)
			for end := now.Add(span); now.Before(end); {
				now = now.Add(10 * time.Millisecond)
				d.Advance(now)
			}
			return len(pools.creates) - before
		}
		createsIn(500 * time.Millisecond)
		d.HoldUntil(now.Add(test.hold))
		if created := createsIn(test.hold + time.Second); (created == 0) != test.isOverload {
			t.Errorf("%s: %d more pods", name, created)
		}
		if (missed[model.HeldByGenerator] > 0) != test.isOverload || missed[model.HeldByInFlightLimit] > 0 {
			t.Errorf("%s: missed %v", name, missed)
		}
		createsIn(calmTime)
		if created := createsIn(100 * time.Millisecond); created != qps/10 {
			t.Errorf("%s: %d creates in a tenth of a second, once it was calm", name, created)
		}
	}
}
