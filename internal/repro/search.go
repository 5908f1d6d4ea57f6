package repro

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
	"podchurn/internal/workload"
)

const (
	// enoughCases give a rate that is good enough to size the next trials by.
	enoughCases = 3
	// minTries is the least that rules anything out, however high the stored rate: that may be 1 of 1.
	minTries = 20
	// While there is time, the tries go on until they rule out this share of the stored rate.
	safeShare = 1.0 / 3
	// maxUnfair is how many inconclusive trials end the search.
	maxUnfair = 3
)

// Search reproduces a fault and narrows it, within a budget.
type Search struct {
	*Anomaly
	Runner
	// Class is the one under test, which need not be the stored run's.
	Class  string
	Budget time.Duration
	// Scenarios are those that can run, of the class under test.
	Scenarios []workload.PreparedScenario
	// Nodes are the eligible ones, where they can be read. NodesAreChosen says that the user named them.
	Nodes          []string
	NodesAreChosen bool
	// TriesDefault says that pods can be sent to the default runtime too.
	TriesDefault bool

	Outcome
	deadline time.Time
	// pods has those of every trial, and plans those that are known to have shown the fault.
	pods  []*Pod
	plans []model.Plan
	// stopped says that the Runner takes no more.
	stopped bool
}

// Outcome is what a search found.
type Outcome struct {
	result.Repro
	Recipe
	// InconclusiveReason says why a fault that was not reproduced is not ruled out either.
	InconclusiveReason string
	// Example is the plainest pod that showed the fault, and Finding its finding, or else any.
	Example *Pod
	Finding *model.Finding
}

// Recipe is what the fault has been narrowed to. An empty part is not narrowed.
type Recipe struct {
	OnNodes         []string
	Scenario, Stage string
	// NeedsMix says that it was seen only among the stored run's other pods.
	NeedsMix bool
}

// Conclude runs the search to its end.
func (s *Search) Conclude() *Outcome {
	s.deadline = time.Now().Add(s.Budget)
	s.Repro = result.Repro{Rule: s.Rule.Name, StoredRunID: s.Stored.RunID, Budget: model.Duration(s.Budget), Unit: s.Rule.Unit}
	if s.IsOfPods() {
		s.Unit = verify.Pods
		s.readStoredNodes()
	}
	var names []string
	for _, scenario := range s.Scenarios {
		names = append(names, scenario.Name)
	}
	if s.isInBackground() {
		names = append(names, model.BackgroundScenario)
	}
	s.Repro.Stored, s.Tried = s.rate(s.OnNodes, names), stats.RateOf(0, 0)
	for i := range s.Findings {
		s.addPlan(planOf(&s.Findings[i]))
	}
	if s.replay(); !s.Reproduced {
		s.repeatLoad()
		s.NeedsMix = s.Reproduced
	}
	if s.Reproduced {
		s.InconclusiveReason = ""
		s.narrow()
		s.pickExample()
	}
	return &s.Outcome
}

func (s *Search) scenario(name string) *workload.PreparedScenario {
	if i := slices.IndexFunc(s.Scenarios, func(scenario workload.PreparedScenario) bool { return scenario.Name == name }); i >= 0 {
		return &s.Scenarios[i]
	}
	return nil
}

func (s *Search) addPlan(plan model.Plan) {
	plan.Wave = 0
	// A control pod that had the fault is now a pod of the load.
	plan.Control = false
	if s.scenario(plan.Scenario) != nil && !plan.Background && !slices.Contains(s.plans, plan) && len(s.plans) < verify.EvidencePerRule {
		s.plans = append(s.plans, plan)
	}
}

// readStoredNodes keeps all trials to the nodes that had the fault to themselves.
func (s *Search) readStoredNodes() {
	q := weigh(result.NodeFactor, s.byNode())
	if q.IsStored = true; q.Answer == result.Unknown {
		return
	}
	if s.answer(q); q.Answer != result.Confined {
		return
	}
	s.OnNodes = slices.DeleteFunc(q.Showing(), func(node string) bool { return len(s.Nodes) > 0 && !slices.Contains(s.Nodes, node) })
	if len(s.OnNodes) == 0 && !s.NodesAreChosen {
		s.InconclusiveReason = fmt.Sprintf("the stored run had it only on %s, which can take no pods now; pass --node to name the node that stands in", phrase.Few(q.Showing(), 3))
	}
}

func (s *Search) answer(q result.Question) {
	s.Questions = append(s.Questions, q)
	s.Answered(&q)
}

func (s *Search) left() time.Duration { return time.Until(s.deadline) }

// run sends a trial until a deadline, or until it has shown enough. Pods that are under way then get their whole
// time: one that is cut off could not show a time-out, and would count as clean.
func (s *Search) run(trial Trial, deadline time.Time, isEnough func(*podLog) bool) (*podLog, *result.Summary) {
	log := &podLog{fault: s.Anomaly, isLeak: s.IsLeak(), countsBackground: s.isInBackground(), wasAlone: trial.Alone, byName: map[string]*Pod{}}
	trial.Nodes, trial.Observer = s.OnNodes, log.observer()
	trial.IsEnough = func() bool { return !time.Now().Before(deadline) || isEnough(log) }
	trial.Count = func() result.Count { return result.Count{Pods: log.cases, Of: log.sent} }
	summary := s.Run(trial)
	s.stopped, s.pods, s.Reproduced = summary == nil, append(s.pods, log.pods...), s.Reproduced || log.cases > 0
	for _, p := range log.pods {
		if p.Finding != nil && p.Plan.Variant == "" && !p.isLeftAlone() {
			s.addPlan(p.Plan)
		}
	}
	return log, summary
}

// replay sends the offenders' plans alone, which is the quickest way to a fault that is theirs.
func (s *Search) replay() {
	if len(s.plans) == 0 {
		return
	}
	trial := Trial{Title: "the offenders' plans", Plans: slices.Clone(s.plans), Pods: max(minTries, 2*triesToRuleOut(s.Repro.Stored.Rate))}
	log, _ := s.run(trial, time.Now().Add(s.Budget/4), func(log *podLog) bool { return log.cases >= enoughCases })
	s.Replayed = result.Count{Pods: log.cases, Of: log.sent}
}

// repeatLoad sends the stored run's own load. Only that can rule the fault out, since it may need any part of it.
func (s *Search) repeatLoad() {
	trial, stored, onset := Trial{Title: "the stored run's load", WithMix: true}, s.Repro.Stored.Rate, s.onset()
	if s.needsWholeLoad() {
		trial.Length = max(s.LoadTime(), time.Second)
	}
	needed, wanted := triesToRuleOut(stored), triesToRuleOut(stored)
	if s.IsOfPods() {
		needed, wanted = max(needed, minTries), max(triesToRuleOut(safeShare*stored), minTries)
	}
	rule := s.Rule
	var loaded time.Duration
	var unfair []string
	for !s.stopped && !s.Reproduced && len(unfair) < maxUnfair && s.left() > trial.Length && (s.Tried.Of < wanted || loaded < onset) {
		began := time.Now()
		log, summary := s.run(trial, s.deadline, func(log *podLog) bool {
			return log.cases >= enoughCases || trial.Length == 0 && s.Tried.Of+log.exposed >= wanted && loaded+log.now.Sub(began) > onset
		})
		if summary == nil {
			// A trial that was cut off shows its cases, and no clean pod.
			s.Tried = stats.RateOf(log.cases, s.Tried.Of+min(log.cases, 1)*log.exposed)
			break
		}
		tried := stats.Rate{Pods: log.cases, Of: log.exposed}
		if !s.IsOfPods() {
			tried = summary.RateOf(rule.Name, "")
			s.Reproduced = tried.Pods > 0
		} else if s.IsLeak() {
			tried.Of = min(tried.Of, model.PodsFollowed(model.Checked(summary.NodeAgents)))
		}
		reasons := verdict.InconclusiveReasons(summary)
		if tried.Of == 0 {
			reasons = append(reasons, "it did not check the rule, which needs "+rule.Needs)
		}
		if len(reasons) > 0 && !s.Reproduced {
			unfair = append(unfair, strings.Join(reasons, "; "))
			continue
		}
		s.Tried, loaded = stats.RateOf(s.Tried.Pods+tried.Pods, s.Tried.Of+tried.Of), loaded+max(model.Seconds(summary.Rate.LoadSeconds), trial.Length)
	}
	switch {
	case s.InconclusiveReason != "", s.Tried.Of >= needed && loaded >= onset && !s.stopped:
	case s.stopped:
		s.InconclusiveReason = "the search did not finish"
	case len(unfair) > 0:
		s.InconclusiveReason = "a trial showed too little to count: " + unfair[len(unfair)-1]
	case loaded < onset:
		s.InconclusiveReason = fmt.Sprintf("the stored run needed %s of load to show it, and this one had %s; pass a longer --budget", model.Duration(onset), model.Duration(loaded.Round(time.Second)))
	default:
		s.InconclusiveReason = fmt.Sprintf("it takes %d clean tries to rule out the stored rate; pass a longer --budget", needed)
	}
}

// pickExample prefers a pod that fits the recipe, that was alone, and whose finding has its evidence.
func (s *Search) pickExample() {
	best := -1
	for _, p := range s.pods {
		if p.Finding == nil || p.Plan.Variant != "" {
			continue
		}
		fits, shows := s.fits(p)
		score := 0
		for _, isBetter := range []bool{fits && shows, p.WasAlone, len(p.Finding.Timeline) > 0, len(p.Finding.Log) > 0} {
			if score *= 2; isBetter {
				score++
			}
		}
		if score > best {
			best, s.Example, s.Finding = score, p, p.Finding
		}
	}
}
