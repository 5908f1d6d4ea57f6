package stats

import "time"

// thresholdTracker follows one threshold through a run.
type thresholdTracker struct {
	Threshold
	whole, window, worst score
	// recent is the windows that make up the latest stretch.
	recent []score
}

func (tracker *thresholdTracker) add(samples, over int) {
	tracker.whole.samples, tracker.whole.over = tracker.whole.samples+samples, tracker.whole.over+over
	tracker.window.samples, tracker.window.over = tracker.window.samples+samples, tracker.window.over+over
}

func (tracker *thresholdTracker) roll(from, to time.Time) {
	if tracker.stretch == 0 {
		return
	}
	tracker.window.from = from
	tracker.recent, tracker.window = append(tracker.recent, tracker.window), score{}
	// Windows end a little after their time, which must not add one to the stretch.
	const jitter = 250 * time.Millisecond
	spans := func(first score) bool { return to.Sub(first.from) >= tracker.stretch-jitter }
	for len(tracker.recent) > 1 && spans(tracker.recent[1]) {
		tracker.recent = tracker.recent[1:]
	}
	if !spans(tracker.recent[0]) {
		return
	}
	sum := score{from: tracker.recent[0].from}
	for _, w := range tracker.recent {
		sum.samples, sum.over = sum.samples+w.samples, sum.over+w.over
	}
	tracker.worst = tracker.worse(tracker.worst, sum)
}

// Thresholds returns how each threshold has fared. A run shorter than a stretch is judged whole.
func (t *Tally) Thresholds() []ThresholdResult {
	var results []ThresholdResult
	for _, tracker := range t.thresholds {
		if tracker.worst.samples > 0 {
			results = append(results, tracker.result(tracker.worst))
		} else {
			results = append(results, tracker.result(tracker.whole))
		}
	}
	return results
}

// RestartThresholds forgets the samples so far, as at the end of a warm-up.
func (t *Tally) RestartThresholds() {
	for _, tracker := range t.thresholds {
		*tracker = thresholdTracker{Threshold: tracker.Threshold}
	}
}
