// Package shrink finds the minimal form of a pod that still shows a finding. A boot is expensive and a wait is long, so it
// tries many forms side by side, and none twice.
package shrink

import (
	"math"
	"slices"
)

// Step makes a pod simpler, or returns it as it is. It also applies to a pod that other steps have changed.
type Step[Pod any] func(Pod) Pod

// Tier lists the steps of one kind that a pod offers.
type Tier[Pod any] func(Pod) []Step[Pod]

// Shrinker shrinks one pod.
type Shrinker[Pod comparable] struct {
	// Tiers are tried in order, until none of their steps keeps the finding.
	Tiers []Tier[Pod]
	// Tries is how many pods of a form must be clean before it is given up.
	Tries int
	// Shows sends that many pods of each form, and says which forms showed the finding. It returns nil if it can send no more.
	Shows func(forms []Pod, tries int) []bool

	shown     map[Pod]bool
	isStopped bool
}

// TriesFor returns how many pods miss a finding with at most that chance, where it showed in shown of tried pods.
func TriesFor(shown, tried int, chance float64) int {
	// The rate counts one more clean pod than there was, so that a few pods prove less than many.
	rate := float64(shown) / float64(tried+1)
	if rate == 0 {
		return math.MaxInt
	}
	return max(int(math.Ceil(math.Log(chance)/math.Log1p(-rate))), 1)
}

// Shrink returns the minimal form that was seen to show the finding, and false if it had to stop before the end.
func (s *Shrinker[Pod]) Shrink(pod Pod) (Pod, bool) {
	s.shown = map[Pod]bool{}
	for {
		before := pod
		for _, tier := range s.Tiers {
			pod = s.takeSteps(pod, tier(pod))
		}
		if s.isStopped || pod == before {
			return pod, !s.isStopped
		}
	}
}

// takeSteps tries each step alone. It then tries those that kept the finding together: all of them, or else the first half, and so on.
func (s *Shrinker[Pod]) takeSteps(pod Pod, steps []Step[Pod]) Pod {
	// A form that was given up, or passed on the way here, could lead in a circle.
	s.shown[pod] = false
	var forms []Pod
	for _, step := range steps {
		forms = append(forms, step(pod))
	}
	s.try(forms)
	var together []Pod
	combined := pod
	for i, step := range steps {
		if s.shown[forms[i]] {
			combined = step(combined)
			together = append(together, combined)
		}
	}
	for n := len(together); n > 0; n /= 2 {
		s.try(together[n-1 : n])
		if s.shown[together[n-1]] {
			return together[n-1]
		}
	}
	return pod
}

// try sends one pod of each new form, and then twice as many each time of those that have not shown the finding.
func (s *Shrinker[Pod]) try(forms []Pod) {
	var open []Pod
	for _, form := range forms {
		if _, isTried := s.shown[form]; !isTried {
			s.shown[form] = false
			open = append(open, form)
		}
	}
	for sent := 0; sent < s.Tries && len(open) > 0 && !s.isStopped; {
		tries := min(sent+1, s.Tries-sent)
		showed := s.Shows(open, tries)
		s.isStopped = showed == nil
		for i := range showed {
			s.shown[open[i]] = showed[i]
		}
		open = slices.DeleteFunc(open, func(form Pod) bool { return s.shown[form] })
		sent += tries
	}
}
