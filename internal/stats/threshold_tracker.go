package stats

import "time"

// thresholdTracker follows one threshold through a run.
type thresholdTracker struct {
	Threshold
	whole, window, worst score
	// recent is the windows that make up the latest stretch.
	recent []score
}

func (g *thresholdTracker) add(samples, over int) {
	g.whole.samples, g.whole.over = g.whole.samples+samples, g.whole.over+over
	g.window.samples, g.window.over = g.window.samples+samples, g.window.over+over
}

func (g *thresholdTracker) roll(from, to time.Time) {
	if g.stretch == 0 {
		return
	}
	g.window.from = from
	g.recent, g.window = append(g.recent, g.window), score{}
	// Windows end a little after their time, which must not add one to the stretch.
	const jitter = 250 * time.Millisecond
	spans := func(first score) bool { return to.Sub(first.from) >= g.stretch-jitter }
	for len(g.recent) > 1 && spans(g.recent[1]) {
		g.recent = g.recent[1:]
	}
	if !spans(g.recent[0]) {
		return
	}
	sum := score{from: g.recent[0].from}
	for _, w := range g.recent {
		sum.samples, sum.over = sum.samples+w.samples, sum.over+w.over
	}
	g.worst = g.worse(g.worst, sum)
}

// Thresholds returns how each threshold has fared. A run shorter than a stretch is judged whole.
func (t *Tally) Thresholds() []ThresholdResult {
	var results []ThresholdResult
	for _, g := range t.thresholds {
		if g.worst.samples > 0 {
			results = append(results, g.result(g.worst))
		} else {
			results = append(results, g.result(g.whole))
		}
	}
	return results
}

// RestartThresholds forgets the samples so far, as at the end of a warm-up.
func (t *Tally) RestartThresholds() {
	for _, g := range t.thresholds {
		*g = thresholdTracker{Threshold: g.Threshold}
	}
}
