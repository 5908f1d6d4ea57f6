package stats

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"podchurn/internal/model"
)

// The subjects of a threshold that are no latency.
const (
	anomalyRate  = "anomalies"
	APIErrorRate = "apiErrors"
)

// Threshold is a limit on a latency's percentile or on a rate, such as "start.p99<5s@10m".
type Threshold struct {
	text, subject string
	// percentile is zero for a rate.
	percentile float64
	// limit is in nanoseconds, or a share.
	limit   float64
	orEqual bool
	// stretch, where set, makes the limit hold over every stretch of that length.
	stretch time.Duration
}

var thresholdForm = regexp.MustCompile(`^(\w+)(?:\.(p[0-9.]+|max))?(<=?)([^@]+)(?:@(.+))?$`)

// ParseThreshold reads a threshold.
func ParseThreshold(text string) (Threshold, error) {
	text = strings.Join(strings.Fields(text), "")
	bad := func(cause string) (Threshold, error) {
		return Threshold{}, fmt.Errorf("%q: %s; write it like 'start.p99<5s', 'terminate.max<1m@10m', 'anomalies<1%%' or 'apiErrors<0.1%%'", text, cause)
	}
	parts := thresholdForm.FindStringSubmatch(text)
	if parts == nil {
		return bad("this is not a threshold")
	}
	t := Threshold{text: text, subject: parts[1], orEqual: parts[3] == "<="}
	var err error
	if parts[5] != "" {
		if t.stretch, err = time.ParseDuration(parts[5]); err != nil || t.stretch <= 0 {
			return bad("what follows @ must be a duration")
		}
	}
	if t.subject == anomalyRate || t.subject == APIErrorRate {
		if t.limit, err = ParseShare(parts[4]); err != nil || parts[2] != "" || t.limit == 0 && !t.orEqual {
			return bad("a rate takes no percentile, and a limit above 0 and up to 100%, or <=0")
		}
		return t, nil
	}
	if !slices.Contains(model.Latencies, model.Latency(t.subject)) {
		return bad(fmt.Sprintf("there is no latency %s (there are %v)", t.subject, model.Latencies))
	}
	number := strings.NewReplacer("max", "100", "p", "").Replace(parts[2])
	if t.percentile, err = strconv.ParseFloat(number, 64); err != nil || t.percentile <= 0 || t.percentile > 100 {
		return bad("a latency needs a percentile above p0 and up to p100, or max")
	}
	limit, err := time.ParseDuration(parts[4])
	if err != nil || limit <= 0 {
		return bad("the limit must be a duration with a unit")
	}
	t.limit = float64(limit)
	return t, nil
}

// ParseShare reads "0.5%" or "0.005".
func ParseShare(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isPercent && err == nil {
		// Dividing would put 0.7% a bit under 7 in 1,000.
		share, err = strconv.ParseFloat(strconv.FormatFloat(share, 'f', -1, 64)+"e-2", 64)
	}
	if err != nil || !(share >= 0 && share <= 1) {
		return 0, fmt.Errorf("%q is not a share from 0 to 1, or from 0%% to 100%%", text)
	}
	return share, nil
}

func (t Threshold) String() string { return t.text }

// Stretch is the length that the threshold must hold over, or zero for the whole run.
func (t Threshold) Stretch() time.Duration { return t.stretch }

func (t Threshold) admits(value float64) bool {
	return value < t.limit || t.orEqual && value == t.limit
}

// holds needs no histogram: a percentile is under a limit exactly when enough samples are.
func (t Threshold) holds(s score) bool {
	switch {
	case s.samples == 0:
		return true
	case t.percentile == 0:
		return t.admits(float64(s.over) / float64(s.samples))
	}
	const rounding = 1e-9
	return float64(s.samples-s.over) >= math.Ceil(t.percentile/100*float64(s.samples)-rounding)
}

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

// ThresholdResult is how a threshold fared: over the whole run, or in its worst stretch.
type ThresholdResult struct {
	Threshold string  `json:"threshold"`
	Outcome   Outcome `json:"outcome"`
	// Over counts the samples beyond the limit; for a rate, the anomalous pods or failed calls.
	Samples int       `json:"samples"`
	Over    int       `json:"over"`
	From    time.Time `json:"from,omitzero"`
}

func (t Threshold) result(s score) ThresholdResult {
	r := ThresholdResult{Threshold: t.text, Outcome: Held, Samples: s.samples, Over: s.over, From: s.from.UTC()}
	if s.samples == 0 {
		r.Outcome = NoSamples
	} else if !t.holds(s) {
		r.Outcome = Broken
	}
	return r
}

// Plus merges the results of two shards. Stretches are judged in each shard by itself.
func (r ThresholdResult) Plus(other ThresholdResult) (ThresholdResult, error) {
	t, err := ParseThreshold(r.Threshold)
	a, b := score{r.Samples, r.Over, r.From}, score{other.Samples, other.Over, other.From}
	if t.stretch == 0 {
		return t.result(score{samples: a.samples + b.samples, over: a.over + b.over}), err
	}
	return t.result(t.worse(a, b)), err
}

type score struct {
	samples, over int
	from          time.Time
}

func (t Threshold) worse(a, b score) score {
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

// RestsOnEvents reports whether the threshold is on a stage that Events time.
func (r ThresholdResult) RestsOnEvents() bool { return model.Latency(r.Subject()).RestsOnEvents() }

// Story completes a sentence that begins with the threshold.
func (r ThresholdResult) Story() string {
	switch r.Outcome {
	case NoSamples:
		return "had no samples"
	case Distorted:
		return "cannot be judged, since the stages are distorted"
	default:
	}
	story := fmt.Sprintf("%s: %d of %d samples were over", map[Outcome]string{Held: "held", Broken: "was broken"}[r.Outcome], r.Over, r.Samples)
	if !r.From.IsZero() {
		story += ", in the worst stretch, from " + r.From.Format(time.RFC3339)
	}
	return story
}
