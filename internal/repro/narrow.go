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

// This file varies one factor at a time, and carries the value that reproduces the finding over to the next.

const (
	// findingsPerArm is how many findings each kind of pod in a trial would have if the factor did not matter.
	findingsPerArm = 8
	maxRounds      = 3
	// maxScenarios bounds those that are compared.
	maxScenarios = 8
	// leftAloneFor is the least that a pod is watched after it has settled, to see whether the finding needs a delete.
	leftAloneFor = 5 * time.Second
)

func (s *Search) narrow() {
	// The runtime comes first, since its answer says whose bug it is.
	steps := []func(share time.Duration){
		s.narrowRuntime, s.narrowNode, s.narrowScenario, s.narrowStage, s.narrowConcurrency, s.shrinkExample,
	}
	// Waiting for one step's last pods must not use up the share of the next.
	leastShare := s.timeLeft() / time.Duration(len(steps))
	for i := 0; i < len(steps) && len(s.plans) > 0 && !s.stopped; i++ {
		steps[i](max(leastShare, s.timeLeft()/time.Duration(len(steps)-i)))
	}
}

// matches reports whether a pod, of any class, matches the recipe, and whether it tripped the rule at the recipe's stage.
func (s *Search) matches(p *Pod) (matches, tripped bool) {
	isOfScenario := s.Scenario == "" || s.Scenario == p.Plan.Scenario
	isOnNodes := len(s.OnNodes) == 0 || p.Node == "" || slices.Contains(s.OnNodes, p.Node)
	matches = isOfScenario && isOnNodes
	if s.Stage == "" {
		return matches, p.Finding != nil
	}
	stage, tripped := p.stage()
	return matches && stage == s.Stage, tripped
}

// count groups the pods that match the recipe by name. It leaves out a pod whose name is empty, and one that was
// excused or unobserved, which is not a clean one.
func (s *Search) count(pods []*Pod, nameOf func(*Pod) string) []result.Count {
	counts := map[string]result.Count{}
	for _, p := range pods {
		matches, tripped := s.matches(p)
		name := nameOf(p)
		if !matches || name == "" || p.isUnchecked && p.Finding == nil {
			continue
		}
		c := counts[name]
		c.Name = name
		c.Of++
		if tripped {
			c.Pods++
		}
		counts[name] = c
	}
	return slices.Collect(maps.Values(counts))
}

// underTest restricts a grouping to the churned pods of the class under test.
func underTest(name func(*Pod) string) func(*Pod) string {
	return func(p *Pod) string {
		if p.Plan.Variant != "" || p.Plan.Background {
			return ""
		}
		return name(p)
	}
}

// countFunc gives the counts of a question. fresh has the pods that were sent to answer it.
type countFunc func(fresh []*Pod) []result.Count

// ask repeats a trial with that many arms (kinds of pod) until its counts answer the question, or its time is spent.
func (s *Search) ask(factor result.Factor, share time.Duration, trial Trial, arms int, count countFunc) result.Question {
	deadline := time.Now().Add(share)
	first := len(s.pods)
	trial.WithMix = s.NeedsMix && !trial.Alone
	q := WeighFactor(factor, count(nil))
	for round := 0; round < maxRounds && q.Answer == result.Unknown && time.Now().Before(deadline) && !s.stopped; round++ {
		trial.Pods = arms * s.podsPerArm()
		s.run(trial, deadline, func(log *trialLog) bool { return trial.Alone && log.findings >= findingsPerArm })
		q = WeighFactor(factor, count(s.pods[first:]))
	}
	return q
}

// podsPerArm is how many pods give findingsPerArm findings, at the rate so far among pods that were not sent alone.
func (s *Search) podsPerArm() int {
	var soFar result.Count
	for _, count := range s.count(s.pods, underTest(concurrencyOf)) {
		if count.Name == result.BesideOthers {
			soFar = count
		}
	}
	return int(math.Ceil(findingsPerArm * float64(max(soFar.Of, 1)) / float64(max(soFar.Pods, 1))))
}

func concurrencyOf(p *Pod) string {
	if p.WasAlone {
		return result.Alone
	}
	return result.BesideOthers
}

func (s *Search) narrowNode(share time.Duration) {
	if s.Asked(result.NodeFactor).Answer != "" || len(s.Nodes) < 2 {
		return
	}
	trial := Trial{Title: "which node", Plans: slices.Clone(s.plans)}
	q := s.ask(result.NodeFactor, share, trial, 1, func([]*Pod) []result.Count {
		return s.count(s.pods, underTest(func(p *Pod) string { return p.Node }))
	})
	s.answer(q)
	if q.Answer == result.Confined {
		s.OnNodes = q.Showing()
	}
}

func (s *Search) narrowScenario(share time.Duration) {
	counts := slices.DeleteFunc(s.byScenario(), func(c result.Count) bool { return s.scenario(c.Name) == nil || s.cannotShow(c.Name) })
	// Of all pods, and not of the exposed ones: that is how readily a scenario reproduces it.
	for i := range counts {
		counts[i].Of = s.Stored.Scenarios[counts[i].Name].Pods
	}
	q := WeighFactor(result.ScenarioFactor, counts)
	q.IsStored = true
	if q.Answer == result.Unknown && len(s.Scenarios) > 1 {
		var plans []model.Plan
		names := s.candidateScenarios()
		for _, plan := range s.plans {
			for _, plan.Scenario = range names {
				plans = append(plans, plan)
			}
		}
		trial := Trial{Title: "which scenario", Plans: plans}
		q = s.ask(result.ScenarioFactor, share, trial, len(names), func(fresh []*Pod) []result.Count {
			return s.count(fresh, underTest(func(p *Pod) string { return p.Plan.Scenario }))
		})
	}
	// The chosen scenario must have tripped the rule in this search too.
	seen := WeighFactor(result.ScenarioFactor, s.count(s.pods, underTest(func(p *Pod) string { return p.Plan.Scenario })))
	byRate := q
	byRate.Counts = slices.DeleteFunc(slices.Clone(q.Counts), func(c result.Count) bool { return !slices.Contains(seen.Showing(), c.Name) })
	size := func(name string) int {
		containers := scenario.Containers(&s.scenario(name).Pod)
		return len(containers) + len(scenario.Handlers(containers[0]))
	}
	s.Scenario = cmp.Or(chooseSimplest(&byRate, size), chooseSimplest(&seen, size))
	q.Chosen = s.Scenario
	if len(s.Scenarios) > 1 {
		s.answer(q)
	}
	s.keepPlansOfRecipe()
}

// candidateScenarios has those that have tripped the rule, and then others.
func (s *Search) candidateScenarios() (names []string) {
	for _, plan := range s.plans {
		names = append(names, plan.Scenario)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	for i := 0; i < len(s.Scenarios) && len(names) < maxScenarios; i++ {
		if name := s.Scenarios[i].Name; !slices.Contains(names, name) && !s.cannotShow(name) {
			names = append(names, name)
		}
	}
	return names
}

// cannotShow reports whether the stored run exposed none of a scenario's pods to the rule, as a job that exits by
// itself is never killed. That it is clean says nothing of the cause.
func (s *Search) cannotShow(scenario string) bool {
	stored := s.Stored.Scenarios[scenario]
	return !s.IsLeak() && stored != nil && stored.Pods > 0 && stored.Exposed[s.Rule.Name]+stored.Tripped[s.Rule.Name] == 0
}

// keepPlansOfRecipe leaves the plans of the pods that match the recipe and tripped the rule.
func (s *Search) keepPlansOfRecipe() {
	s.plans = nil
	for _, p := range s.pods {
		if matches, tripped := s.matches(p); matches && tripped && p.Plan.Variant == "" {
			s.addPlan(p.Plan)
		}
	}
}

func (s *Search) hasChaos() bool {
	return slices.ContainsFunc(s.plans, func(plan model.Plan) bool { return plan.Chaos.Fault != "" })
}

func (s *Search) narrowConcurrency(share time.Duration) {
	trial := Trial{Title: "one pod at a time", Plans: slices.Clone(s.plans), Alone: true}
	q := s.ask(result.CompanyFactor, share, trial, 1, func([]*Pod) []result.Count {
		return s.count(s.pods, underTest(concurrencyOf))
	})
	s.answer(q)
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
	classOf := func(p *Pod) string {
		if p.Plan.Background || p.Plan.Variant != "" && p.Plan.Variant != model.NoRuntimeClass {
			return ""
		}
		return cmp.Or(p.Plan.Variant, s.Class)
	}
	trial := Trial{Title: "the default runtime", Plans: plans}
	q := s.ask(result.RuntimeFactor, share, trial, 2, func(fresh []*Pod) []result.Count { return s.count(fresh, classOf) })
	s.answer(q)
}
