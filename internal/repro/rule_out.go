package repro

import (
	"fmt"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
)

// repeatLoad sends the stored run's own load. It takes that to rule out a finding that may need any part of it.
func (s *Search) repeatLoad() {
	trial := Trial{Title: "the stored run's load", WithMix: true}
	if s.needsWholeLoad() {
		trial.Length = max(s.LoadTime(), time.Second)
	}
	needed, wanted := s.triesNeeded()
	minLoadTime := s.minLoadTime()
	var loaded time.Duration
	var inconclusive []string
	canGoOn := func() bool {
		return !s.stopped && !s.Reproduced && len(inconclusive) < maxInconclusiveTrials && s.timeLeft() > trial.Length
	}
	for canGoOn() && (s.Tried.Of < wanted || loaded < minLoadTime) {
		began := time.Now()
		log, summary := s.run(trial, s.deadline, func(log *trialLog) bool {
			isRuledOut := s.Tried.Of+log.exposed >= wanted && loaded+log.now.Sub(began) > minLoadTime
			return log.findings >= enoughFindings || trial.Length == 0 && isRuledOut
		})
		if summary == nil {
			// An interrupted trial counts only if it has a finding.
			if log.findings > 0 {
				s.Tried = stats.RateOf(log.findings, s.Tried.Of+log.exposed)
			}
			break
		}
		tried := s.countTries(log, summary)
		if !s.IsOfPods() {
			s.Reproduced = tried.Pods > 0
		}
		reasons := verdict.InconclusiveReasons(summary)
		if tried.Of == 0 {
			reasons = append(reasons, "it did not check the rule, which needs "+s.Rule.Needs)
		}
		if len(reasons) > 0 && !s.Reproduced {
			inconclusive = append(inconclusive, strings.Join(reasons, "; "))
			continue
		}
		s.Tried = stats.RateOf(s.Tried.Pods+tried.Pods, s.Tried.Of+tried.Of)
		loaded += max(model.Seconds(summary.Rate.LoadSeconds), trial.Length)
	}
	isRuledOut := s.Tried.Of >= needed && loaded >= minLoadTime && !s.stopped
	switch {
	case isRuledOut || s.InconclusiveReason != "":
	case s.stopped:
		s.InconclusiveReason = "the search did not finish"
	case len(inconclusive) > 0:
		s.InconclusiveReason = "a trial was inconclusive: " + inconclusive[len(inconclusive)-1]
	case loaded < minLoadTime:
		const format = "the stored run needed %s of load to show it, and this one had %s; pass a longer --budget"
		s.InconclusiveReason = fmt.Sprintf(format, model.Duration(minLoadTime), model.Duration(loaded.Round(time.Second)))
	default:
		s.InconclusiveReason = fmt.Sprintf("it takes %d clean tries to rule out the stored rate; pass a longer --budget", needed)
	}
}

// triesNeeded returns the clean tries that rule out the stored rate, and those to aim for while there is time.
func (s *Search) triesNeeded() (needed, wanted int) {
	stored := s.Repro.Stored.Rate
	needed = triesToRuleOut(stored)
	if !s.IsOfPods() {
		return needed, needed
	}
	return max(needed, minTries), max(triesToRuleOut(targetShare*stored), minTries)
}

// countTries counts a trial's findings, out of what the coverage ledger has as clean or tripped.
func (s *Search) countTries(log *trialLog, summary *result.Summary) result.Count {
	switch {
	case !s.IsOfPods():
		rate := summary.RateOf(s.Rule.Name, "")
		return result.Count{Pods: rate.Pods, Of: rate.Of}
	case s.IsLeak():
		checked := 0
		for _, agent := range model.CheckedNodes(summary.NodeAgents) {
			checked += agent.PodsChecked(s.Rule.AwaitsResidue, summary.Environment.Versus...)
		}
		return result.Count{Pods: log.findings, Of: min(log.exposed, checked)}
	default:
		return result.Count{Pods: log.findings, Of: log.exposed}
	}
}
