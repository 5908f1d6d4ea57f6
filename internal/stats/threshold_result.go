package stats

import (
	"fmt"
	"time"

	"podchurn/internal/model"
)

// Outcome is how a threshold fared.
type Outcome string

// The outcomes.
const (
	Held      Outcome = "held"
	Broken    Outcome = "broken"
	NoSamples Outcome = "no-samples"
	// Distorted takes the place of the others for a stage whose Events came late.
	Distorted Outcome = "distorted"
)

// ThresholdResult is how a threshold fared: over the whole run, or in its worst period.
type ThresholdResult struct {
	Threshold string  `json:"threshold"`
	Outcome   Outcome `json:"outcome"`
	// Over counts the samples beyond the limit; for a rate, the anomalous pods or failed calls.
	Samples int       `json:"samples"`
	Over    int       `json:"over"`
	From    time.Time `json:"from,omitzero"`
}

func (t Threshold) result(s sampleCounts) ThresholdResult {
	r := ThresholdResult{
		Threshold: t.text,
		Outcome:   Held,
		Samples:   s.samples,
		Over:      s.over,
		From:      s.from.UTC(),
	}
	if s.samples == 0 {
		r.Outcome = NoSamples
	} else if !t.holds(s) {
		r.Outcome = Broken
	}
	return r
}

// Plus merges the results of two shards. Periods are judged in each shard by itself.
func (r ThresholdResult) Plus(other ThresholdResult) (ThresholdResult, error) {
	t, err := ParseThreshold(r.Threshold)
	a := sampleCounts{r.Samples, r.Over, r.From}
	b := sampleCounts{other.Samples, other.Over, other.From}
	if t.period == 0 {
		return t.result(sampleCounts{samples: a.samples + b.samples, over: a.over + b.over}), err
	}
	return t.result(t.worse(a, b)), err
}

type sampleCounts struct {
	samples, over int
	from          time.Time
}

func (t Threshold) worse(a, b sampleCounts) sampleCounts {
	if t.holds(a) != t.holds(b) {
		if t.holds(a) {
			return b
		}
		return a
	}
	if a.samples == 0 || b.over*a.samples > a.over*b.samples {
		return b
	}
	return a
}

// Subject is the latency or the rate that the threshold is on.
func (r ThresholdResult) Subject() string {
	t, _ := ParseThreshold(r.Threshold) // One that does not parse has no subject.
	return t.subject
}

// IsTimedByEvents reports whether the threshold is on a stage that Events time.
func (r ThresholdResult) IsTimedByEvents() bool { return model.Latency(r.Subject()).IsTimedByEvents() }

// Description completes a sentence that begins with the threshold.
func (r ThresholdResult) Description() string {
	switch r.Outcome {
	case NoSamples:
		return "had no samples"
	case Distorted:
		return "cannot be judged, since the stages are distorted"
	default:
	}
	verb := "held"
	if r.Outcome == Broken {
		verb = "was broken"
	}
	text := fmt.Sprintf("%s: %d of %d samples were over", verb, r.Over, r.Samples)
	if !r.From.IsZero() {
		text += ", in the worst period, from " + r.From.Format(time.RFC3339)
	}
	return text
}
