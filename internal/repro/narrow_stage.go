package repro

import (
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// stagesByEase has first what is easiest to do by hand.
var stagesByEase = []string{
	result.LeftAlone,
	string(model.Running),
	string(model.Terminated),
	string(model.Creating),
	string(model.Scheduled),
	string(model.Unscheduled),
}

// narrowStage counts each pod at the stage where its delete really landed. It repeats the timings of the pods that
// failed too, in case the finding is a narrow race.
func (s *Search) narrowStage(share time.Duration) {
	if s.hasChaos() {
		return
	}
	aimed := s.aimedDeletes()
	var plans []model.Plan
	for _, own := range s.plans {
		for _, deletion := range aimed {
			plans = append(plans, model.Plan{Scenario: s.Scenario, Delete: deletion})
		}
		plans = append(plans, own)
	}
	trial := Trial{Title: "which stage", Plans: plans}
	q := s.ask(result.StageFactor, share, trial, len(aimed)+1, func(fresh []*Pod) (counts []result.Count) {
		for _, stage := range stagesByEase {
			narrowed := *s
			narrowed.Stage = stage
			counts = append(counts, narrowed.count(fresh, underTest(func(*Pod) string { return stage }))...)
		}
		return counts
	})
	q.Chosen = chooseSimplest(&q, func(name string) int { return slices.Index(stagesByEase, name) })
	s.answer(q)
	s.Stage = q.Chosen
	s.keepPlansOfRecipe()
	// An aimed delete lands at its stage on any runtime, and a script can do the same.
	for _, deletion := range slices.Backward(aimed) {
		if s.Stage != "" && s.reproducesAsOften(deletion) && s.mostlyLandsAtStage(deletion) {
			s.plans = []model.Plan{{Scenario: s.Scenario, Delete: deletion}}
		}
	}
}

// aimedDeletes returns a delete plan for each stage that the scenario's pods pass.
func (s *Search) aimedDeletes() []model.DeletePlan {
	deletes := []model.DeletePlan{{After: model.AfterCreate}, {After: model.AfterBinding}, {After: model.AfterAccept}}
	own := s.scenario(s.Scenario)
	if own.MayRunOn() {
		deletes = append(deletes, model.DeletePlan{After: model.AfterStart})
	}
	trippedWhenKept := func(p *Pod) bool { return p.Finding != nil && p.Plan.Scenario == s.Scenario && p.Plan.Delete.IsKept() }
	if !own.MayRunOn() || slices.ContainsFunc(s.pods, trippedWhenKept) {
		deletes = append(deletes, model.DeletePlan{After: model.AfterSettled})
	}
	if s.IsLeak() {
		return deletes
	}
	watched := leftAloneFor
	for _, p := range s.pods {
		// A pod that failed to meet its expectations was kept until then anyway.
		if p.BeforeDelete && !p.Plan.Delete.IsKept() {
			watched = max(watched, timeToFinding(p.Finding))
		}
	}
	return append(deletes, model.DeletePlan{After: model.AfterSettled, Delay: model.Duration(watched)})
}

// reproducesAsOften reports whether the pods with that delete trip the rule about as often as the others, or more.
func (s *Search) reproducesAsOften(deletion model.DeletePlan) bool {
	const aimed, others = "aimed", "others"
	counts := s.count(s.pods, underTest(func(p *Pod) string {
		if p.Plan.Delete == deletion {
			return aimed
		}
		return others
	}))
	q := WeighFactor(result.StageFactor, counts)
	return chooseSimplest(&q, func(name string) int { return slices.Index([]string{aimed, others}, name) }) == aimed
}

// mostlyLandsAtStage reports whether most pods with that delete are in the recipe's stage.
func (s *Search) mostlyLandsAtStage(deletion model.DeletePlan) bool {
	lead := 0
	for _, p := range s.pods {
		if matches, _ := s.matches(p); p.Plan.Delete == deletion && matches {
			lead++
		} else if p.Plan.Delete == deletion && p.Plan.Scenario == s.Scenario {
			lead--
		}
	}
	return lead > 0
}
