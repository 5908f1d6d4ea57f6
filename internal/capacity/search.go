package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"podchurn/internal/result"
)

const (
	// precision is how close the search brings the sustained and the lost level.
	precision = 1.06
	// NarrowingSteps is what it takes to close a factor of two to the precision.
	NarrowingSteps = 4
	// contradiction is how far above a lost step a sustained one must be for noise at the limit not to explain both.
	contradiction = 1.1
)

// Try runs one step: a rate, or the size of a wave. It returns false where the search must end, as after an interrupt.
type Try func(phase result.Phase, level float64) (result.SizeStep, bool)

var unfinished = result.SearchOutcome{LimitedBy: result.LimitUnknown, Reason: "the search did not finish"}

// search finds the highest level that is sustained.
type search struct {
	first, least, most float64
	// isWhole levels are numbers of pods.
	isWhole bool
	// atMost is the outcome where nothing gives out.
	atMost result.SearchOutcome
	try    Try
	say    func(string)

	// tries has each level's steps, of which the last counts.
	tries map[float64][]result.SizeStep
}

// run doubles the level until a step is lost, closes in, and repeats the steps on both sides of the limit.
func (s *search) run() result.SearchOutcome {
	s.tries = map[float64][]result.SizeStep{}
	if !s.closeIn() {
		return s.cutShort()
	}
	high, low := s.findContradiction()
	if high == nil {
		return s.outcome()
	}
	// A step right at the limit would fail its repeat half of the time, with no disturbance at all.
	if held, _ := s.bracket(); held != nil && levelOf(held) > levelOf(low) && !s.areApart(levelOf(held), levelOf(high), contradiction) {
		high = held
	}
	story := fmt.Sprintf("%s was sustained and %s was not", high.Load(), low.Load())
	s.say("  the measurement was disturbed: " + story + ". Repeating both")
	if !s.step(result.PhaseRepeat, levelOf(high)) || !s.step(result.PhaseRepeat, levelOf(low)) {
		return s.cutShort()
	}
	if s.latest(levelOf(high)).Sustained && s.latest(levelOf(low)).Sustained {
		s.forgetLossesUpTo(levelOf(high))
		if !s.closeIn() {
			return s.cutShort()
		}
	}
	if high, low = s.findContradiction(); high != nil {
		return s.rangeOf(high, low)
	}
	outcome := s.outcome()
	outcome.Disturbed = true
	outcome.Reason += ". The measurement was disturbed for a time (" + story + "), and both were sustained when repeated"
	return outcome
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

// bracket returns the lowest lost step and the sustained one below it. Either may be nil.
func (s *search) bracket() (held, lost *result.SizeStep) {
	for _, level := range s.levels() {
		if !s.latest(level).Sustained {
			return held, s.latest(level)
		}
		held = s.latest(level)
	}
	return held, nil
}

func (s *search) isConfirmed(held *result.SizeStep) bool {
	tries := s.tries[levelOf(held)]
	return len(tries) > 1 && tries[len(tries)-2].Sustained
}

func (s *search) closeIn() (isFinished bool) {
	for phase, level := s.next(); phase != ""; phase, level = s.next() {
		if !s.step(phase, level) {
			return false
		}
	}
	return true
}

// next returns no phase when the search is over.
func (s *search) next() (result.Phase, float64) {
	switch held, lost := s.bracket(); {
	case held == nil && lost == nil:
		return result.PhaseRaise, s.first
	case held == nil && levelOf(lost)/2 < min(s.least, s.first):
	case held == nil:
		return result.PhaseNarrow, s.round(levelOf(lost) / 2)
	case lost == nil && levelOf(held) < s.most:
		return result.PhaseRaise, min(2*levelOf(held), s.most)
	case lost != nil && s.areApart(levelOf(held), levelOf(lost), precision):
		return result.PhaseNarrow, s.round(math.Sqrt(levelOf(held) * levelOf(lost)))
	case lost != nil && mayBeChance(lost) && len(s.tries[levelOf(lost)]) == 1:
		// Without this, a passing disturbance would be taken for the limit.
		return result.PhaseRecheck, levelOf(lost)
	case !s.isConfirmed(held):
		return result.PhaseConfirm, levelOf(held)
	}
	return "", 0
}

func (s *search) round(level float64) float64 {
	if s.isWhole {
		return math.Round(level)
	}
	return math.Round(1000*level) / 1000
}

func (s *search) areApart(low, high, factor float64) bool {
	return high > factor*low && s.round(math.Sqrt(low*high)) > low && s.round(math.Sqrt(low*high)) < high
}

// findContradiction returns the highest step that was ever sustained and the lowest that was ever lost, if that is well below it.
func (s *search) findContradiction() (high, low *result.SizeStep) {
	for _, level := range s.levels() {
		for i := range s.tries[level] {
			if step := &s.tries[level][i]; step.Sustained {
				high = step
			} else if mayBeChance(step) {
				low = cmp.Or(low, step)
			}
		}
	}
	if high == nil || low == nil || !s.areApart(levelOf(low), levelOf(high), contradiction) {
		return nil, nil
	}
	return high, low
}

// forgetLossesUpTo follows a disturbance that has passed. The losses above it may be its work too, so each needs a recheck again.
func (s *search) forgetLossesUpTo(top float64) {
	for level, tries := range s.tries {
		if level > top {
			s.tries[level] = tries[len(tries)-1:]
		} else if s.tries[level] = slices.DeleteFunc(slices.Clone(tries), func(step result.SizeStep) bool { return mayBeChance(&step) }); len(s.tries[level]) == 0 {
			delete(s.tries, level)
		}
	}
}

func (s *search) outcome() result.SearchOutcome {
	held, lost := s.bracket()
	outcome := s.atMost
	if lost != nil {
		outcome = result.SearchOutcome{LimitedBy: lost.LimitedBy, Reason: "at " + lost.Load() + " " + lost.Reason}
	}
	if outcome.Best = held; held != nil {
		outcome.Confirmed, outcome.AtLeast = s.isConfirmed(held), outcome.LimitedBy != result.LimitNode && outcome.LimitedBy != result.LimitViolation
	}
	return outcome
}

func (s *search) cutShort() result.SearchOutcome {
	outcome := unfinished
	outcome.Best, _ = s.bracket()
	outcome.AtLeast = outcome.Best != nil
	return outcome
}

// rangeOf runs from the highest level below every loss up to the highest that was ever sustained.
func (s *search) rangeOf(high, low *result.SizeStep) result.SearchOutcome {
	outcome := result.SearchOutcome{Disturbed: true, LimitedBy: low.LimitedBy, UpperLevel: levelOf(high), Reason: fmt.Sprintf(
		"the measurement was disturbed: %s was sustained and %s was not, and they still differed when repeated. Measure again while nothing else uses the nodes or their hosts", high.Load(), low.Load())}
	for _, level := range s.levels() {
		if level >= levelOf(low) || !s.latest(level).Sustained {
			break
		}
		outcome.Best = s.latest(level)
	}
	return outcome
}
