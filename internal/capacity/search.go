package capacity

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"podchurn/internal/result"
)

const (
	// precision is the ratio of the failed to the sustained level at which bisection stops.
	precision = 1.06
	// bisectionSteps take a ratio of two down to precision.
	bisectionSteps = 4
	// A step that is sustained this far above a failed one cannot be explained by noise at the limit.
	contradictionFactor = 1.1
)

// stepFunc runs one step at a level, which is a rate or a wave's size. It returns false if the search must end.
type stepFunc func(phase result.Phase, level float64) (result.SizeStep, bool)

var unfinished = result.SearchOutcome{LimitedBy: result.LimitUnknown, Reason: "the search did not finish"}

// search finds the highest level that is sustained.
type search struct {
	first, least, most float64
	// integral levels are numbers of pods.
	integral bool
	// atMost is the outcome if the highest level is sustained.
	atMost result.SearchOutcome
	try    stepFunc
	status func(string)

	// tries has each level's steps, of which the last counts.
	tries map[float64][]result.SizeStep
}

func levelOf(step *result.SizeStep) float64 { return step.QPS + float64(step.Burst) }

// isNodesLimit reports whether a step that failed for this reason shows that the nodes take no more.
func isNodesLimit(limit result.Limit) bool {
	return limit == result.LimitNode || limit == result.LimitViolation
}

// mayBeNoise reports whether a step failed by being slow, which other workloads can cause.
func mayBeNoise(step *result.SizeStep) bool {
	slowness := []result.Limit{result.LimitNode, result.LimitAPI, result.LimitScheduler, result.LimitGenerator}
	return !step.Sustained && slices.Contains(slowness, step.LimitedBy)
}

// run doubles the level until a step fails, bisects, and repeats the steps on both sides of the limit.
func (s *search) run() result.SearchOutcome {
	s.tries = map[float64][]result.SizeStep{}
	if !s.bisect() {
		return s.unfinishedOutcome()
	}
	if high, low := s.findContradiction(); high != nil {
		return s.resolve(high, low)
	}
	return s.outcome()
}

// resolve repeats a sustained step and a lower one that failed.
func (s *search) resolve(high, low *result.SizeStep) result.SearchOutcome {
	// A step right at the limit fails half of its repeats anyway, so a slightly lower one is repeated.
	sustained, _ := s.bracket()
	if sustained != nil && levelOf(sustained) > levelOf(low) && !s.hasGap(levelOf(sustained), levelOf(high), contradictionFactor) {
		high = sustained
	}
	conflict := describeContradiction(high, low)
	s.status("  the measurement was disturbed: " + conflict + ". Repeating both")
	for _, step := range []*result.SizeStep{high, low} {
		if !s.step(result.PhaseRepeat, levelOf(step)) {
			return s.unfinishedOutcome()
		}
	}
	if s.latest(levelOf(high)).Sustained && s.latest(levelOf(low)).Sustained {
		s.forgetFailuresUpTo(levelOf(high))
		if !s.bisect() {
			return s.unfinishedOutcome()
		}
	}
	if high, low := s.findContradiction(); high != nil {
		return s.rangeOutcome(high, low)
	}
	outcome := s.outcome()
	outcome.Disturbed = true
	outcome.Reason += ". The measurement was disturbed for a time (" + conflict + "), and both were sustained when repeated"
	return outcome
}

func describeContradiction(high, low *result.SizeStep) string {
	return fmt.Sprintf("%s was sustained and %s was not", high.Load(), low.Load())
}

func (s *search) step(phase result.Phase, level float64) bool {
	step, ok := s.try(phase, level)
	if ok {
		s.tries[level] = append(s.tries[level], step)
	}
	return ok
}

func (s *search) latest(level float64) *result.SizeStep {
	return &s.tries[level][len(s.tries[level])-1]
}

func (s *search) levels() []float64 { return slices.Sorted(maps.Keys(s.tries)) }

// bracket returns the lowest failed step and the sustained one below it. Either may be nil.
func (s *search) bracket() (sustained, failed *result.SizeStep) {
	for _, level := range s.levels() {
		if !s.latest(level).Sustained {
			return sustained, s.latest(level)
		}
		sustained = s.latest(level)
	}
	return sustained, nil
}

func (s *search) isConfirmed(sustained *result.SizeStep) bool {
	tries := s.tries[levelOf(sustained)]
	return len(tries) > 1 && tries[len(tries)-2].Sustained
}

func (s *search) bisect() (finished bool) {
	for {
		phase, level := s.next()
		if phase == "" {
			return true
		}
		if !s.step(phase, level) {
			return false
		}
	}
}

// next returns no phase when the search is over.
func (s *search) next() (result.Phase, float64) {
	sustained, failed := s.bracket()
	switch {
	case sustained == nil && failed == nil:
		return result.PhaseRaise, s.first
	case sustained == nil && levelOf(failed)/2 < min(s.least, s.first):
		return "", 0
	case sustained == nil:
		return result.PhaseNarrow, s.round(levelOf(failed) / 2)
	case failed == nil && levelOf(sustained) < s.most:
		return result.PhaseRaise, min(2*levelOf(sustained), s.most)
	case failed != nil && s.hasGap(levelOf(sustained), levelOf(failed), precision):
		return result.PhaseNarrow, s.midpoint(levelOf(sustained), levelOf(failed))
	case failed != nil && mayBeNoise(failed) && len(s.tries[levelOf(failed)]) == 1:
		// Without this, a transient disturbance would be taken for the limit.
		return result.PhaseRecheck, levelOf(failed)
	case !s.isConfirmed(sustained):
		return result.PhaseConfirm, levelOf(sustained)
	}
	return "", 0
}

func (s *search) round(level float64) float64 {
	if s.integral {
		return math.Round(level)
	}
	return math.Round(1000*level) / 1000
}

func (s *search) midpoint(low, high float64) float64 { return s.round(math.Sqrt(low * high)) }

// hasGap reports whether two levels differ by more than a factor, with another level between them.
func (s *search) hasGap(low, high, factor float64) bool {
	middle := s.midpoint(low, high)
	return high > factor*low && low < middle && middle < high
}

// findContradiction returns the highest step that was ever sustained and the lowest that ever failed, if that is well below it.
func (s *search) findContradiction() (high, low *result.SizeStep) {
	for _, level := range s.levels() {
		for i := range s.tries[level] {
			step := &s.tries[level][i]
			if step.Sustained {
				high = step
			} else if low == nil && mayBeNoise(step) {
				low = step
			}
		}
	}
	if high == nil || low == nil || !s.hasGap(levelOf(low), levelOf(high), contradictionFactor) {
		return nil, nil
	}
	return high, low
}

// forgetFailuresUpTo drops the failures of a transient disturbance. It may have caused those above too, so each needs a new recheck.
func (s *search) forgetFailuresUpTo(top float64) {
	for level, tries := range s.tries {
		if level > top {
			s.tries[level] = tries[len(tries)-1:]
			continue
		}
		s.tries[level] = slices.DeleteFunc(slices.Clone(tries), func(step result.SizeStep) bool { return mayBeNoise(&step) })
		if len(s.tries[level]) == 0 {
			delete(s.tries, level)
		}
	}
}

func (s *search) outcome() result.SearchOutcome {
	sustained, failed := s.bracket()
	outcome := s.atMost
	if failed != nil {
		outcome = result.SearchOutcome{LimitedBy: failed.LimitedBy, Reason: "at " + failed.Load() + " " + failed.Reason, GaveOut: failed.GaveOut}
	}
	if sustained != nil {
		outcome.Best = sustained
		outcome.Confirmed = s.isConfirmed(sustained)
		outcome.AtLeast = !isNodesLimit(outcome.LimitedBy)
	}
	return outcome
}

// unfinishedOutcome has the bounds that the search had reached.
func (s *search) unfinishedOutcome() result.SearchOutcome {
	outcome := unfinished
	sustained, failed := s.bracket()
	outcome.Best = sustained
	outcome.AtLeast = sustained != nil
	if failed == nil {
		return outcome
	}
	outcome.Reason += "; at " + failed.Load() + " " + failed.Reason
	outcome.GaveOut = failed.GaveOut
	if isNodesLimit(failed.LimitedBy) {
		outcome.UpperLevel = levelOf(failed)
	}
	return outcome
}

// rangeOutcome spans from the highest level below every failure to the highest that was ever sustained.
func (s *search) rangeOutcome(high, low *result.SizeStep) result.SearchOutcome {
	reason := "the measurement was disturbed: " + describeContradiction(high, low) + ", and they still differed when repeated. " +
		"Measure again while nothing else uses the nodes or their hosts"
	outcome := result.SearchOutcome{Disturbed: true, LimitedBy: low.LimitedBy, UpperLevel: levelOf(high), Reason: reason}
	for _, level := range s.levels() {
		if level >= levelOf(low) || !s.latest(level).Sustained {
			break
		}
		outcome.Best = s.latest(level)
	}
	return outcome
}
