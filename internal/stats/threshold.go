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

// The subjects of a threshold that are not latencies.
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
	// period, where set, makes the limit hold over every sliding period of that length.
	period time.Duration
}

var thresholdSyntax = regexp.MustCompile(`^(\w+)(?:\.(p[0-9.]+|max))?(<=?)([^@]+)(?:@(.+))?$`)

// ParseThreshold reads a threshold.
func ParseThreshold(text string) (Threshold, error) {
	text = strings.Join(strings.Fields(text), "")
	bad := func(cause string) (Threshold, error) {
		const examples = "'start.p99<5s', 'terminate.max<1m@10m', 'anomalies<1%' or 'apiErrors<0.1%'"
		return Threshold{}, fmt.Errorf("%q: %s; write it like %s", text, cause, examples)
	}
	parts := thresholdSyntax.FindStringSubmatch(text)
	if parts == nil {
		return bad("this is not a threshold")
	}
	percentileText := parts[2]
	limitText := parts[4]
	periodText := parts[5]
	t := Threshold{text: text, subject: parts[1], orEqual: parts[3] == "<="}
	var err error
	if periodText != "" {
		t.period, err = time.ParseDuration(periodText)
		if err != nil || t.period <= 0 {
			return bad("what follows @ must be a duration")
		}
	}
	if t.subject == anomalyRate || t.subject == APIErrorRate {
		t.limit, err = ParseShare(limitText)
		if err != nil || percentileText != "" || t.limit == 0 && !t.orEqual {
			return bad("a rate takes no percentile, and a limit above 0 and up to 100%, or <=0")
		}
		return t, nil
	}
	if !slices.Contains(model.Latencies, model.Latency(t.subject)) {
		return bad(fmt.Sprintf("there is no latency %s (there are %v)", t.subject, model.Latencies))
	}
	number := strings.NewReplacer("max", "100", "p", "").Replace(percentileText)
	t.percentile, err = strconv.ParseFloat(number, 64)
	if err != nil || t.percentile <= 0 || t.percentile > 100 {
		return bad("a latency needs a percentile above p0 and up to p100, or max")
	}
	limit, err := time.ParseDuration(limitText)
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

// Period is the length that the threshold must hold over, or zero for the whole run.
func (t Threshold) Period() time.Duration { return t.period }

func (t Threshold) isWithinLimit(value float64) bool {
	return value < t.limit || t.orEqual && value == t.limit
}

// holds needs no histogram: a percentile is under a limit exactly when enough samples are.
func (t Threshold) holds(s sampleCounts) bool {
	switch {
	case s.samples == 0:
		return true
	case t.percentile == 0:
		return t.isWithinLimit(float64(s.over) / float64(s.samples))
	}
	const rounding = 1e-9
	return float64(s.samples-s.over) >= math.Ceil(t.percentile/100*float64(s.samples)-rounding)
}
