package repro

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
)

// This file varies one factor at a time, and keeps what shows the fault for the next.

const (
	// casesPerArm is what each kind of pod in a trial would show if the factor did not matter.
	casesPerArm = 8
	maxRounds   = 3
	// maxScenarios bounds those that are set against each other.
	maxScenarios = 8
	// leftAloneFor is the least that a pod is watched after it has settled, to see whether the fault needs a delete.
	leftAloneFor = 5 * time.Second
)

func (s *Search) narrow() {
	steps := []func(share time.Duration){s.narrowNode, s.narrowScenario, s.narrowStage, s.narrowCompany, s.narrowRuntime}
	for i := 0; i < len(steps) && len(s.plans) > 0 && !s.stopped; i++ {
		steps[i](s.left() / time.Duration(len(steps)-i))
	}
}

// fits reports whether a pod, of any class, is as the recipe says, and whether it showed the fault in that way.
func (s *Search) fits(p *Pod) (fits, shows bool) {
	fits = cmp.Or(s.Scenario, p.Plan.Scenario) == p.Plan.Scenario && (len(s.OnNodes) == 0 || p.Node == "" || slices.Contains(s.OnNodes, p.Node))
	if s.Stage == "" {
		return fits, p.Finding != nil
	}
	stage, shows := p.stage()
	return fits && stage == s.Stage, shows
}

// count sorts the pods that fit the recipe by name. A pod with none is left out.
func (s *Search) count(pods []*Pod, name func(*Pod) string) []result.Count {
	counts := map[string]result.Count{}
	for _, p := range pods {
		if fits, shows := s.fits(p); fits && name(p) != "" {
			c := counts[name(p)]
			if c.Name, c.Of = name(p), c.Of+1; shows {
				c.Pods++
			}
			counts[c.Name] = c
		}
	}
	return slices.Collect(maps.Values(counts))
}

// underTest keeps a name to the pods of the class under test.
func underTest(name func(*Pod) string) func(*Pod) string {
	return func(p *Pod) string {
		if p.Plan.Variant != "" || p.Plan.Background {
			return ""
		}
		return name(p)
	}
}

// ask sends a trial of that many arms, again if need be, until its counts answer the question or its share of the time is spent.
func (s *Search) ask(factor result.Factor, share time.Duration, trial Trial, arms int, count func(fresh []*Pod) []result.Count) result.Question {
	deadline, first := time.Now().Add(share), len(s.pods)
	trial.WithMix = s.NeedsMix && !trial.Alone
	q := weigh(factor, count(nil))
	for round := 0; round < maxRounds && q.Answer == result.Unknown && time.Now().Before(deadline) && !s.stopped; round++ {
		sofar := sum(s.count(s.pods, underTest(func(p *Pod) string { return when(!p.WasAlone, "all") })))
		trial.Pods = arms * int(math.Ceil(casesPerArm*float64(max(sofar.Of, 1))/float64(max(sofar.Pods, 1))))
		s.run(trial, deadline, func(log *podLog) bool { return trial.Alone && log.cases >= casesPerArm })
		q = weigh(factor, count(s.pods[first:]))
	}
	return q
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (s *Search) narrowNode(share time.Duration) {
	if s.Asked(result.NodeFactor).Answer != "" || len(s.Nodes) < 2 {
		return
	}
	q := s.ask(result.NodeFactor, share, Trial{Title: "which node", Plans: slices.Clone(s.plans)}, 1, func([]*Pod) []result.Count {
		return s.count(s.pods, underTest(func(p *Pod) string { return p.Node }))
	})
	if s.answer(q); q.Answer == result.Confined {
		s.OnNodes = q.Showing()
	}
}

func (s *Search) narrowScenario(share time.Duration) {
	// Of all pods, and not of the exposed ones: a scenario that cannot trip the rule is one that does not show it.
	counts := slices.DeleteFunc(s.byScenario(), func(c result.Count) bool { return s.scenario(c.Name) == nil })
	for i := range counts {
		counts[i].Of = s.Stored.Scenarios[counts[i].Name].Pods
	}
	q := weigh(result.ScenarioFactor, counts)
	if q.IsStored = true; q.Answer == result.Unknown && len(s.Scenarios) > 1 {
		var plans []model.Plan
		names := s.candidateScenarios()
		for _, plan := range s.plans {
			for _, plan.Scenario = range names {
				plans = append(plans, plan)
			}
		}
		q = s.ask(result.ScenarioFactor, share, Trial{Title: "which scenario", Plans: plans}, len(names), func(fresh []*Pod) []result.Count {
			return s.count(fresh, underTest(func(p *Pod) string { return p.Plan.Scenario }))
		})
	}
	// The one that is chosen must have shown it today.
	seen := weigh(result.ScenarioFactor, s.count(s.pods, underTest(func(p *Pod) string { return p.Plan.Scenario })))
	byRate := q
	byRate.Counts = slices.DeleteFunc(slices.Clone(q.Counts), func(c result.Count) bool { return !slices.Contains(seen.Showing(), c.Name) })
	size := func(name string) int {
		containers := scenario.Containers(&s.scenario(name).Pod)
		return len(containers) + len(scenario.Handlers(containers[0]))
	}
	s.Scenario = cmp.Or(choose(&byRate, size), choose(&seen, size))
	if q.Chosen = s.Scenario; len(s.Scenarios) > 1 {
		s.answer(q)
	}
	s.keepPlansOfRecipe()
}

// candidateScenarios has those that have shown the fault, and then others.
func (s *Search) candidateScenarios() (names []string) {
	for _, plan := range s.plans {
		names = append(names, plan.Scenario)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	for i := 0; i < len(s.Scenarios) && len(names) < maxScenarios; i++ {
		if !slices.Contains(names, s.Scenarios[i].Name) {
			names = append(names, s.Scenarios[i].Name)
		}
	}
	return names
}

// keepPlansOfRecipe leaves the plans of the pods that fit the recipe and showed the fault.
func (s *Search) keepPlansOfRecipe() {
	s.plans = nil
	for _, p := range s.pods {
		if fits, shows := s.fits(p); fits && shows && p.Plan.Variant == "" {
			s.addPlan(p.Plan)
		}
	}
}

func (s *Search) hasChaos() bool {
	return slices.ContainsFunc(s.plans, func(plan model.Plan) bool { return plan.Chaos.Fault != "" })
}

// aimedDeletes has one for each stage that the scenario's pods pass.
func (s *Search) aimedDeletes() []model.DeletePlan {
	deletes := []model.DeletePlan{{After: model.AfterCreate}, {After: model.AfterBinding}, {After: model.AfterAccept}}
	own := s.scenario(s.Scenario)
	if own.MayRunOn() {
		deletes = append(deletes, model.DeletePlan{After: model.AfterStart})
	}
	if !own.MayRunOn() || slices.ContainsFunc(s.pods, func(p *Pod) bool { return p.Finding != nil && p.Plan.Scenario == s.Scenario && p.Plan.Delete.IsKept() }) {
		deletes = append(deletes, model.DeletePlan{After: model.AfterSettled})
	}
	if s.IsLeak() {
		return deletes
	}
	watched := leftAloneFor
	for _, p := range s.pods {
		// A pod that failed to meet its expectations was kept until then anyway.
		if p.BeforeDelete && !p.Plan.Delete.IsKept() {
			watched = max(watched, shownAfter(p.Finding))
		}
	}
	return append(deletes, model.DeletePlan{After: model.AfterSettled, Delay: model.Duration(watched)})
}

// stageOrder has first what is easiest to do by hand.
var stageOrder = []string{result.LeftAlone, string(model.Running), string(model.Terminated), string(model.Creating), string(model.Scheduled), string(model.Unscheduled)}

// narrowStage counts each pod where its delete really landed. It sends the offenders' own timings too, for a fault that is a narrow race.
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
	q := s.ask(result.StageFactor, share, Trial{Title: "which stage", Plans: plans}, len(aimed)+1, func(fresh []*Pod) (counts []result.Count) {
		for _, stage := range stageOrder {
			narrowed := *s
			narrowed.Stage = stage
			counts = append(counts, narrowed.count(fresh, underTest(func(*Pod) string { return stage }))...)
		}
		return counts
	})
	q.Chosen = choose(&q, func(name string) int { return slices.Index(stageOrder, name) })
	s.answer(q)
	s.Stage = q.Chosen
	s.keepPlansOfRecipe()
	// An aimed delete lands at its stage on any runtime, and a script can do the same.
	for _, deletion := range slices.Backward(aimed) {
		plan := model.Plan{Scenario: s.Scenario, Delete: deletion}
		both := weigh(result.StageFactor, s.count(s.pods, underTest(func(p *Pod) string { return cmp.Or(when(p.Plan.Delete == deletion, "aimed"), "others") })))
		if s.Stage != "" && choose(&both, func(name string) int { return slices.Index([]string{"aimed", "others"}, name) }) == "aimed" && s.landsAtStage(deletion) {
			s.plans = []model.Plan{plan}
		}
	}
}

// landsAtStage reports whether most pods with that delete are in the recipe's stage.
func (s *Search) landsAtStage(deletion model.DeletePlan) bool {
	lead := 0
	for _, p := range s.pods {
		if fits, _ := s.fits(p); p.Plan.Delete == deletion && fits {
			lead++
		} else if p.Plan.Delete == deletion && p.Plan.Scenario == s.Scenario {
			lead--
		}
	}
	return lead > 0
}

func (s *Search) narrowCompany(share time.Duration) {
	s.answer(s.ask(result.CompanyFactor, share, Trial{Title: "one pod at a time", Plans: slices.Clone(s.plans), Alone: true}, 1, func([]*Pod) []result.Count {
		return s.count(s.pods, underTest(func(p *Pod) string { return cmp.Or(when(p.WasAlone, result.Alone), result.BesideOthers) }))
	}))
}

func (s *Search) narrowRuntime(share time.Duration) {
	if !s.TriesDefault || s.hasChaos() {
		return
	}
	var plans []model.Plan
	for _, plan := range s.plans {
		for _, plan.Variant = range []string{"", model.NoRuntimeClass} {
			plans = append(plans, plan)
		}
	}
	s.answer(s.ask(result.RuntimeFactor, share, Trial{Title: "the default runtime", Plans: plans}, 2, func(fresh []*Pod) []result.Count {
		return s.count(fresh, func(p *Pod) string {
			return when(!p.Plan.Background && (p.Plan.Variant == "" || p.Plan.Variant == model.NoRuntimeClass), cmp.Or(p.Plan.Variant, s.Class))
		})
	}))
}
