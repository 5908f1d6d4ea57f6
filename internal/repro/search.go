package repro

import (
	"fmt"
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/stats"
	"podchurn/internal/verdict"
	"podchurn/internal/verify"
	"podchurn/internal/workload"
)

const (
	// enoughFindings give a rate that is precise enough to size the next trials.
	enoughFindings = 3
	// minTries is the fewest clean pods that rule a finding out, however high the stored rate: that may be 1 of 1.
	minTries = 20
	// While there is time, the tries go on until they rule out this share of the stored rate.
	targetShare = 1.0 / 3
	// maxInconclusiveTrials is how many inconclusive trials end the search.
	maxInconclusiveTrials = 3
)

// Search reproduces an anomaly and narrows down its conditions, within a budget.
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
	// pods has those of every trial, and plans those that are known to trip the rule.
	pods  []*Pod
	plans []model.Plan
	// stopped says that the Runner takes no more.
	stopped bool
}

// Outcome is what a search found.
type Outcome struct {
	result.Repro
	Recipe
	// InconclusiveReason says why an anomaly that was not reproduced is not ruled out either.
	InconclusiveReason string
	// Example is the simplest pod that tripped the rule, and Finding its finding. With no such pod, Finding is any one.
	Example *Pod
	Finding *model.Finding
	// Shrunk is the example's scenario, where parts of it could be taken out.
	Shrunk *scenario.Scenario
}

// Recipe has the conditions that the anomaly has been narrowed down to. An empty field means any.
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
	if s.affectsBackground() {
		names = append(names, model.BackgroundScenario)
	}
	s.Repro.Stored = s.rate(s.OnNodes, names)
	s.Tried = stats.RateOf(0, 0)
	for i := range s.Findings {
		s.addPlan(planOf(&s.Findings[i]))
	}
	s.replay()
	if !s.Reproduced {
		s.repeatLoad()
		s.NeedsMix = s.Reproduced
	}
	if s.Reproduced {
		s.InconclusiveReason = ""
		s.narrow()
	}
	if s.Reproduced && s.Example == nil {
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
	// A control pod that tripped the rule is now a pod of the load.
	plan.Control = false
	if s.scenario(plan.Scenario) != nil && !plan.Background && !slices.Contains(s.plans, plan) && len(s.plans) < verify.EvidencePerRule {
		s.plans = append(s.plans, plan)
	}
}

// readStoredNodes pins all trials to the affected nodes, if the stored findings are confined to them.
func (s *Search) readStoredNodes() {
	q := WeighFactor(result.NodeFactor, s.byNode())
	q.IsStored = true
	if q.Answer == result.Unknown {
		return
	}
	s.answer(q)
	if q.Answer != result.Confined {
		return
	}
	s.OnNodes = slices.DeleteFunc(q.Showing(), func(node string) bool { return len(s.Nodes) > 0 && !slices.Contains(s.Nodes, node) })
	if len(s.OnNodes) == 0 && !s.NodesAreChosen {
		const format = "the stored run had it only on %s, which can take no pods now; pass --node to name a replacement"
		s.InconclusiveReason = fmt.Sprintf(format, phrase.Few(q.Showing(), 3))
	}
}

func (s *Search) answer(q result.Question) {
	s.Questions = append(s.Questions, q)
	s.Answered(&q)
}

func (s *Search) timeLeft() time.Duration { return time.Until(s.deadline) }

// send sends a trial until a deadline, or until isEnough. The pods in flight then get their whole
// time: one that is deleted early could not time out, and would count as clean.
func (s *Search) send(trial Trial, deadline time.Time, isEnough func(*trialLog) bool) (*trialLog, *result.Summary) {
	log := &trialLog{
		anomaly:          s.Anomaly,
		isLeak:           s.IsLeak(),
		countsBackground: s.affectsBackground(),
		wasAlone:         trial.Alone,
		byName:           map[string]*Pod{},
	}
	trial.Nodes = s.OnNodes
	trial.Observer = log.observer()
	trial.IsEnough = func() bool { return !time.Now().Before(deadline) || isEnough(log) }
	trial.Count = func() result.Count { return result.Count{Pods: log.findings, Of: log.sent} }
	summary := s.Run(trial)
	if summary != nil && log.isLeak {
		log.markUnobserved(summary.NodeAgents)
	}
	s.stopped = summary == nil
	return log, summary
}

// run is send for a trial whose pods count towards the answers.
func (s *Search) run(trial Trial, deadline time.Time, isEnough func(*trialLog) bool) (*trialLog, *result.Summary) {
	log, summary := s.send(trial, deadline, isEnough)
	s.pods = append(s.pods, log.pods...)
	s.Reproduced = s.Reproduced || log.findings > 0
	for _, p := range log.pods {
		if p.Finding != nil && p.Plan.Variant == "" && !p.isLeftAlone() {
			s.addPlan(p.Plan)
		}
	}
	return log, summary
}

// replay sends only the plans of the pods that failed, which is quickest if the cause lies in those plans.
func (s *Search) replay() {
	if len(s.plans) == 0 {
		return
	}
	trial := Trial{
		Title: "the failed pods' plans",
		Plans: slices.Clone(s.plans),
		Pods:  max(minTries, 2*triesToRuleOut(s.Repro.Stored.Rate)),
	}
	share := s.Budget / 4
	if s.needsNoLoad() {
		share = s.Budget
	}
	log, summary := s.run(trial, time.Now().Add(share), func(log *trialLog) bool { return log.findings >= enoughFindings })
	s.Replayed = result.Count{Pods: log.findings, Of: log.sent}
	if s.needsNoLoad() && !s.Reproduced && summary != nil && verdict.PodsWereChecked(summary) {
		s.Tried = stats.RateOf(0, log.exposed)
		s.TriedInReplay = log.exposed
	}
}

// needsNoLoad reports whether every pod that could trip the rule in the stored run did, from its start on. Pods
// with the same plans are then as good a try as its whole load, which a slow node may not hold.
func (s *Search) needsNoLoad() bool {
	stored := s.Repro.Stored
	return s.IsOfPods() && !s.IsLeak() && stored.Pods >= enoughFindings && stored.Pods == stored.Of && s.minLoadTime() == 0
}

// pickExample prefers a pod that matches the recipe, that was alone, and whose finding has its evidence.
func (s *Search) pickExample() {
	best := -1
	for _, p := range s.pods {
		if p.Finding == nil || p.Plan.Variant != "" {
			continue
		}
		matches, tripped := s.matches(p)
		score := 0
		for _, isBetter := range []bool{matches && tripped, p.WasAlone, len(p.Finding.Timeline) > 0, len(p.Finding.Log) > 0} {
			score *= 2
			if isBetter {
				score++
			}
		}
		if score > best {
			best = score
			s.Example = p
			s.Finding = p.Finding
		}
	}
}
