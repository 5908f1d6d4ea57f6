package capacity

import "testing"

// Emulated Kata showed such a rise with one pod in flight.
func TestRiseThatIsUsualForSlowBootsIsHeldLonger(t *testing.T) {
	const slope = 0.03
	rising := func(seconds float64) (samples []*sample) {
		for at := 0.0; at < seconds; at += 7.4 {
			samples = append(samples, &sample{At: at, Start: 7, Life: 9 + slope*at})
		}
		return samples
	}
	slow := &measurement{IdleStart: 7.4, Samples: rising(55)}
	if growth := slow.backlogGrowth(slow.Samples, lifetime); growth != 0 {
		t.Errorf("a backlog of %v", growth)
	}
	if slow.backlogGrowth(rising(slow.conclusiveLength().Seconds()), lifetime) == 0 {
		t.Errorf("a rise that goes on for %s is no backlog", slow.conclusiveLength())
	}
	if quick := (&measurement{IdleStart: 1}); quick.backlogGrowth(slow.Samples, lifetime) == 0 {
		t.Error("the same rise on a quick node is no backlog")
	}
}
