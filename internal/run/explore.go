package run

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"podchurn/internal/engine"
	"podchurn/internal/explore"
	"podchurn/internal/grammar"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/verdict"
	"podchurn/internal/workload"
)

// ExploreOptions are what an explore has beside its Config, whose mix is ExploreMix.
type ExploreOptions struct {
	// HistoryDir is the folder of the histories.
	HistoryDir string
	// AddsDefault tries each finding on the default runtime too, if the cluster admits that.
	AddsDefault bool
	// Unguided is the baseline that guidance is measured against.
	Unguided bool
	// CheckCommand returns the command that runs a scenario file on the same cluster.
	CheckCommand func(path string) string
}

// explorer is the Runner of a search.
type explorer struct {
	series
	ExploreOptions
	search   *explore.Explorer
	store    *explore.Store
	outcome  result.Explore
	evidence evidence
	// deadline is zero where only --count ends the search.
	deadline time.Time
}

const largestPod = "largest"

// ExploreMix is what the preflight of an explore tries: a sample of each feature, and the largest pod.
func ExploreMix(timeout time.Duration) (mix []scenario.Weighted) {
	target := grammar.Target{Timeout: timeout}
	for _, sample := range grammar.Samples() {
		mix = append(mix, scenario.Weighted{Scenario: sample.Case.Scenario(sample.Name(), target), Weight: 1})
	}
	return append(mix, scenario.Weighted{Scenario: grammar.Largest().Scenario(largestPod, target), Weight: 1})
}

// Explore generates pods until --duration or --count, and shrinks what it finds. An error means that it could not start.
func Explore(stops Stops, target Cluster, config *Config, options ExploreOptions) (*result.Result, error) {
	e := &explorer{ExploreOptions: options}
	e.search = &explore.Explorer{
		Runner:    e,
		Generator: explore.Generator{Seed: config.Load.Seed, Chaos: config.Plan.Chaos, ChaosStages: config.Plan.ChaosStages},
		Count:     config.Load.Count,
		FailFast:  config.FailFast,
	}
	e.search.Unguided = options.Unguided
	defer e.closeHistory()
	how := seriesStart{kind: model.Explore, load: describeExploration(&config.Load), addsDefault: options.AddsDefault, check: e.openHistory}
	if err := e.start(stops, target, config, how); err != nil {
		return nil, err
	}
	e.setUp()
	e.search.Run()
	for _, gone := range e.search.Gone {
		e.outcome.Gone = append(e.outcome.Gone, result.Discovery{
			Rule: gone.Signature.Rule, Message: gone.Signature.Message, Features: gone.Case.Words(), Shrunk: gone.IsShrunk,
		})
	}
	for _, untried := range e.search.Untried {
		e.total.Summary.RunErrors = append(e.total.Summary.RunErrors, describeUntried(untried))
	}
	e.outcome.Avoided = e.search.Avoided()
	e.Save()
	e.total.Summary.Interrupted = stops.Interrupt.Err() != nil
	return e.finish(func() {
		verdict.Decide(&e.total.Summary)
		e.save(&e.total)
	}), nil
}

func describeUntried(untried explore.Untried) string {
	text := fmt.Sprintf("the history's finding of %s was not ruled out, since %s", untried.Signature.Rule, untried.Why)
	if untried.Why == explore.EndedFirst {
		return text + "; the next run tries it again"
	}
	return text + "; to go on without it, add it to --known, or pass another --history"
}

func describeExploration(load *LoadFlags) string {
	text := "generated pods"
	if load.Count > 0 {
		text = "up to " + phrase.Count(load.Count, "generated pod")
	}
	if load.Duration > 0 {
		text += ", for " + model.Duration(load.Duration).String()
	}
	return text
}

// openHistory waits for the preflight, which finds the class.
func (e *explorer) openHistory() (err error) {
	if e.store != nil {
		return nil
	}
	name := e.preflight.Environment.ClassNames()[0]
	if e.config.Simulated {
		name = "simulated." + name
	}
	e.store, e.search.History, err = explore.Open(e.HistoryDir, name)
	return err
}

func (e *explorer) closeHistory() {
	if e.store != nil {
		e.store.Close()
	}
}

func (e *explorer) setUp() {
	// The engine would end a load at the first violation, before it can be shrunk.
	e.config.FailFast = false
	if length := e.config.Load.Duration; length > 0 {
		e.deadline = time.Now().Add(length)
	}
	e.search.TriesDefault = e.triesDefault()
	e.search.HasAgents = len(e.agents) > 0
	e.search.Target = grammar.Target{Timeout: e.config.Plan.StartTimeout, BootsSmallPods: e.bootsSmallPods()}
	e.outcome = result.Explore{Before: learnedOf(e.search.History), Findings: []result.Discovery{}, Unsupported: map[string]string{}}
	for _, sample := range grammar.Samples() {
		if why := e.preflight.Skipped[sample.Name()]; why != "" {
			e.search.Unsupported = e.search.Unsupported.Or(sample.Trait)
			e.outcome.Unsupported[sample.Feature.String()] = why
		}
	}
	if features := slices.Sorted(maps.Keys(e.outcome.Unsupported)); len(features) > 0 {
		e.terminal.Note("this cluster cannot run " + phrase.Few(features, 5) + ", so no pod has that; the report says why")
	}
	e.terminal.Status(fmt.Sprintf("history: %s, with %d pods so far", e.store.Path, e.search.History.Pods))

	s := &e.total.Summary
	s.Explore = &e.outcome
	s.Settings.Mix = nil
	s.SkippedScenarios = nil
	e.keepsFinding = e.evidence.keeps
	e.addEarlierLoads = func(load *result.Result) *result.Result {
		load.Summary.MergeScenarios(scenario.GeneratedGroup)
		// Only the findings that keepsFinding picks are added.
		load.Findings = nil
		return e.withLoad(load)
	}
}

// bootsSmallPods goes by the canaries: the pods run in no VM, or in one that has room for its guest beside their limits.
func (e *explorer) bootsSmallPods() bool {
	const roomForGuest = 256 << 20
	if e.config.Simulated || e.preflight.Sandbox == model.OnHost {
		return true
	}
	return slices.ContainsFunc(e.preflight.Scenarios, func(s workload.PreparedScenario) bool {
		vm := e.preflight.VMs[s.Key()]
		return s.Name == largestPod && s.Variant == "" && vm.MemoryLimit > 0 && vm.Memory-vm.MemoryLimit >= roomForGuest
	})
}

func learnedOf(h *explore.History) result.Learned {
	return result.Learned{Pods: h.Pods, Seconds: h.Seconds, Pairs: h.Pairs(), Paths: h.Count(explore.Path), Messages: h.Count(explore.Message)}
}

// InFlight implements explore.Runner.
func (e *explorer) InFlight() int {
	limit, _ := e.limitBesideStuckPods()
	return limit
}

// limitBesideStuckPods leaves room for the pods that are stuck in Terminating, which may still have their VMs.
func (e *explorer) limitBesideStuckPods() (int, model.LimitSource) {
	nodes := e.preflight.Environment.Nodes
	limit, source := e.inFlightLimit(nodes)
	fits, _ := e.maxInFlight(capacityShare, nodes, e.mix())
	return min(limit, fits-len(e.stuck)), source
}

// Accepts implements explore.Runner.
func (e *explorer) Accepts(signature model.Signature) bool {
	s := &e.total.Summary
	run := &model.RunInfo{Settings: s.Settings, Environment: s.Environment, Sandbox: s.Sandbox}
	finding := &model.Finding{Rule: signature.Rule, Scenario: scenario.GeneratedGroup, Signatures: []model.Signature{signature}}
	return verdict.Expect(run, finding) != verdict.ExpectNew
}

func (e *explorer) isOver() bool {
	return e.stops.Interrupt.Err() != nil || !e.deadline.IsZero() && !time.Now().Before(e.deadline)
}

// Send implements explore.Runner.
func (e *explorer) Send(pods explore.Load) bool {
	s := &e.total.Summary
	limit, limitSource := e.limitBesideStuckPods()
	if limit < 1 {
		s.RunErrors = append(s.RunErrors, "the run stopped early, because pods stuck in Terminating reached --max-in-flight")
		return false
	}
	if e.isOver() {
		return false
	}
	if len(pods.Pods) == 0 {
		return true
	}
	load := e.loadOf(pods.Pods, limit, limitSource)
	load.IsEnough = func() bool { return e.isOver() || pods.IsEnough() }
	done := 0
	counter := engine.Observer{Reached: func(milestone model.Milestone, _ *model.PodState) {
		if milestone == model.Gone {
			done++
		}
	}}
	learned := learnedOf(e.search.History)
	progress := func() func() {
		p := e.progress(learned)
		p.Title = pods.Title
		p.Done = done
		p.Pods = len(pods.Pods)
		if pods.Title == explore.Exploring {
			p.Generated += done
		}
		return func() { e.terminal.ExploreProgress(p) }
	}
	// Residue is only a warning, and a runtime that leaves some for each pod would add its wait to each load.
	agents := e.attachAgents(&load, e.agents, false)
	ended := e.send(load, progress, pods.Observer, counter, agents)
	e.total.Findings = e.evidence.findings
	e.checkWrite(e.evidence.addScenarios(e.Store, pods.Pods))
	if ended == nil {
		return false
	}
	s.RunErrors = append(s.RunErrors, ended.RunErrors...)
	if slices.ContainsFunc(ended.NodeAgents, func(report model.AgentReport) bool { return report.NotChecked != "" }) {
		e.search.AgentFailed = true
	}
	if ended.Pods.Created == 0 && ended.Pods.CreateFailed > 0 && len(s.RunErrors) == 0 {
		s.RunErrors = append(s.RunErrors, "the run stopped early, after every create of a load had failed: "+ended.API.LastError)
	}
	wasCutShort := e.isOver() && ended.Pods.Created < len(pods.Pods)
	return !ended.Interrupted && len(s.RunErrors) == 0 && !wasCutShort
}

func (e *explorer) loadOf(pods []*explore.Pod, limit int, limitSource model.LimitSource) engine.Load {
	var scenarios []workload.PreparedScenario
	var plans []model.Plan
	for _, p := range pods {
		prepared := e.preflight.Session.Prepare(p.Scenario, p.Variant)
		scenarios = append(scenarios, prepared)
		plans = append(plans, prepared.Plan(p.Case.Delete()))
	}
	own := workload.Load{Scenarios: scenarios, Pacer: e.pacer(), Planner: workload.Repeat(plans, 1), MaxInFlight: limit}
	load := e.engineLoad(own, limitSource)
	// A scenario that is only tried on the default runtime has no twin on the class under test.
	for _, p := range pods {
		load.Judge.Scenarios[p.Scenario.Name] = p.Scenario.Expect
	}
	dropIdleClasses(&load, func(class string) bool {
		return !slices.ContainsFunc(pods, func(p *explore.Pod) bool { return p.Variant == class })
	})
	load.EndsPod = e.search.EndsPod
	return load
}

func (e *explorer) progress(learned result.Learned) *report.ExploreProgress {
	s := &e.total.Summary
	p := &report.ExploreProgress{
		Elapsed:    time.Since(s.StartedAt),
		Generated:  e.search.Generated,
		Learned:    learned,
		Signatures: len(e.evidence.counts),
	}
	if !e.deadline.IsZero() {
		p.Left = time.Until(e.deadline)
	}
	return p
}

// Save implements explore.Runner.
func (e *explorer) Save() {
	history := e.search.History
	history.Seconds = e.outcome.Before.Seconds + time.Since(e.total.Summary.StartedAt).Round(time.Second).Seconds()
	e.outcome.Pods = e.search.Generated
	e.outcome.After = learnedOf(history)
	e.checkWrite(e.store.Save(history))
}
