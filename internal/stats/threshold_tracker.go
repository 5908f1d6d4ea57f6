package stats

import (
	"time"

	"podchurn/internal/model"
)

// thresholdTracker follows one threshold through a run.
type thresholdTracker struct {
	Threshold
	// These are of the whole run, of the current window and of the worst period.
	whole, window, worst sampleCounts
	// recent is the windows that make up the latest period.
	recent []sampleCounts
}

func (tracker *thresholdTracker) add(samples, over int) {
	tracker.whole.samples += samples
	tracker.whole.over += over
	tracker.window.samples += samples
	tracker.window.over += over
}

func (tracker *thresholdTracker) roll(from, to time.Time) {
	if tracker.period == 0 {
		return
	}
	tracker.window.from = from
	tracker.recent = append(tracker.recent, tracker.window)
	tracker.window = sampleCounts{}
	// Windows end a little after their time, which must not add one to the period.
	const jitter = 250 * time.Millisecond
	spans := func(first sampleCounts) bool { return to.Sub(first.from) >= tracker.period-jitter }
	for len(tracker.recent) > 1 && spans(tracker.recent[1]) {
		tracker.recent = tracker.recent[1:]
	}
	if !spans(tracker.recent[0]) {
		return
	}
	sum := sampleCounts{from: tracker.recent[0].from}
	for _, w := range tracker.recent {
		sum.samples += w.samples
		sum.over += w.over
	}
	tracker.worst = tracker.worse(tracker.worst, sum)
}

// Thresholds returns how each threshold has fared. A run shorter than a period is judged whole.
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

func (t *Tally) countForThresholds(subject string, samples, over int) {
	for _, tracker := range t.thresholds {
		if tracker.subject == subject {
			tracker.add(samples, over)
		}
	}
}

func (t *Tally) checkThresholds(latency model.Latency, took time.Duration) {
	for _, tracker := range t.thresholds {
		if tracker.subject == string(latency) {
			tracker.add(1, oneIf(!tracker.isWithinLimit(float64(took))))
		}
	}
}
