package stats

import (
	"cmp"
	"errors"
	"time"

	"podchurn/internal/model"
)

// Counts is all that was counted and measured in a run. Its keys are part of summary.json.
type Counts struct {
	Pods       Pods                      `json:"pods"`
	HeldBackBy map[model.Hold]int        `json:"heldBackBy"`
	DeletedAt  map[model.Stage]int       `json:"deletedAt"`
	Latency    map[model.Latency]Latency `json:"latency"`
	Stages     Stages                    `json:"stages"`
	Slowest    Slowest                   `json:"slowest,omitempty"`
	Waits      model.Waits               `json:"podSeconds,omitzero"`
	Waves      Waves                     `json:"waves,omitzero"`
	Ramp       []RampStep                `json:"ramp,omitempty"`
	Coverage   Ledger                    `json:"coverage"`
	// Anomalies has the rules that fired, and RuledOut those that did not. Their rates are over clean and tripped pods.
	Anomalies map[string]*Anomaly       `json:"anomalies"`
	RuledOut  map[string]Rate           `json:"ruledOut"`
	Problems  map[model.Problem]Problem `json:"problems"`
	// Excuses is by explanation.
	Excuses   map[string]Excuses   `json:"excuses,omitempty"`
	Chaos     Chaos                `json:"chaos"`
	API       API                  `json:"api"`
	Scenarios map[string]*Scenario `json:"scenarios"`
	Nodes     map[string]*Node     `json:"nodes"`
	// Classes is empty without --versus.
	Classes map[string]*Class `json:"classes,omitempty"`
}

// Stages says how far the stages that rest on Events can be trusted.
type Stages struct {
	model.StageCoverage
	Distorted bool `json:"distorted"`
	// NeverReady pods count in the stage ready with the time that they were given.
	NeverReady int `json:"neverReady,omitempty"`
	// NeverStarted pods count in the latency start with the time that they were given.
	NeverStarted int `json:"neverStarted,omitempty"`
}

// Pods accounts for every slot: slots = created + createFailed + heldBack, once all creates are
// answered, and created = removed + leftover.
type Pods struct {
	Slots          int `json:"slots"`
	Created        int `json:"created"`
	CreateFailed   int `json:"createFailed"`
	HeldBack       int `json:"heldBack"`
	Removed        int `json:"removed"`
	Leftover       int `json:"leftover"`
	PartlyObserved int `json:"partlyObserved"`
	// Background counts the created pods that are no part of the churn, and BackgroundUp those of them that
	// turned ready. Bound, Ran, LongRunning and Killed leave them out.
	Background   int `json:"background,omitempty"`
	BackgroundUp int `json:"backgroundUp,omitempty"`
	// Controls counts the control pods, which every other count here leaves out.
	Controls int `json:"controls,omitempty"`
	// Bound pods reached a node, and in Ran pods a container started.
	Bound int `json:"bound"`
	Ran   int `json:"ran"`
	// LongRunning pods only end by a kill, and Killed ones were killed after they had started.
	LongRunning int `json:"longRunning"`
	Killed      int `json:"killed"`
	Anomalous   int `json:"anomalous"`
	// Excused pods had a symptom excused by something other than podchurn's own doing.
	Excused int `json:"excused"`
}

// Churned counts the created pods but for the background ones.
func (p *Pods) Churned() int { return p.Created - p.Background }

// Anomaly is the count of one rule. For the rules that judge a whole run it counts nodes.
type Anomaly struct {
	// Severity is violation if any case was one, and Violations counts those.
	Severity model.Severity `json:"severity"`
	Rate
	Violations int             `json:"violations"`
	Allowed    bool            `json:"allowed,omitempty"`
	FirstAt    time.Time       `json:"firstAt,omitzero"`
	ByNode     map[string]Rate `json:"byNode,omitempty"`
	ByScenario map[string]Rate `json:"byScenario,omitempty"`
	ByClass    map[string]Rate `json:"byClass,omitempty"`
}

// Problem counts the pods that something other than the runtime kept from being judged.
type Problem struct {
	Pods    int    `json:"pods"`
	Example string `json:"example"`
}

// Excuses counts the pods that one explanation has excused, and keeps the first case.
type Excuses struct {
	Pods int `json:"pods"`
	// Bounded says that these pods count as Pods.Excused.
	Bounded bool         `json:"bounded"`
	Example model.Excuse `json:"example"`
}

func (c *Counts) addExcuses(name string, more Excuses) {
	if c.Excuses == nil {
		c.Excuses = map[string]Excuses{}
	}
	sum := c.Excuses[name]
	c.Excuses[name] = Excuses{Pods: sum.Pods + more.Pods, Bounded: sum.Bounded || more.Bounded, Example: cmp.Or(sum.Example, more.Example)}
}

// API counts calls and their errors, which are never anomalies.
type API struct {
	Calls int `json:"calls"`
	// Errors is by verb and then by cause.
	Errors        map[string]map[model.Cause]int `json:"errors"`
	LastError     string                         `json:"lastError,omitempty"`
	OutageSeconds float64                        `json:"outageSeconds"`
	Gaps          int                            `json:"gaps"`
}

func (a *API) addErrors(verb string, cause model.Cause, n int) {
	if a.Errors[verb] == nil {
		a.Errors[verb] = map[model.Cause]int{}
	}
	a.Errors[verb][cause] += n
}

// Group is the pods of one scenario, node or class.
type Group struct {
	Pods int `json:"pods"`
	// Exposed and Tripped count, by rule, the pods that it was checked on and those that tripped it.
	Exposed map[string]int `json:"exposed,omitempty"`
	Tripped map[string]int `json:"tripped,omitempty"`
}

func newGroup() Group { return Group{Exposed: map[string]int{}, Tripped: map[string]int{}} }

func (g *Group) add(other *Group) {
	g.Pods += other.Pods
	addEach(g.Exposed, other.Exposed)
	addEach(g.Tripped, other.Tripped)
}

// Scenario is the outcome of one scenario.
type Scenario struct {
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
	// Decided counts the pods whose expectations were all put to the test.
	Decided int `json:"decided"`
	Removed int `json:"removed,omitempty"`
	Group
}

// Node is the outcome on one node.
type Node struct {
	Group
	Start     Latency `json:"start"`
	Terminate Latency `json:"terminate"`
}

// NewCounts returns counts of nothing.
func NewCounts() Counts {
	c := Counts{
		HeldBackBy: map[model.Hold]int{}, DeletedAt: map[model.Stage]int{}, Latency: map[model.Latency]Latency{},
		Anomalies: map[string]*Anomaly{}, RuledOut: map[string]Rate{}, Problems: map[model.Problem]Problem{},
		API:       API{Errors: map[string]map[model.Cause]int{}},
		Scenarios: map[string]*Scenario{}, Nodes: map[string]*Node{}, Slowest: Slowest{}, Coverage: Ledger{},
	}
	for _, stage := range model.Stages {
		c.DeletedAt[stage] = 0
	}
	return c
}

// Scenario returns the counts of a scenario, which it adds if they are not there.
func (c *Counts) Scenario(name string) *Scenario {
	s := c.Scenarios[name]
	if s == nil {
		s = &Scenario{Group: newGroup()}
		c.Scenarios[name] = s
	}
	return s
}

func (c *Counts) node(name string) *Node {
	n := c.Nodes[name]
	if n == nil {
		n = &Node{Group: newGroup()}
		c.Nodes[name] = n
	}
	return n
}

func addEach[K comparable](sum, more map[K]int) {
	for key, n := range more {
		sum[key] += n
	}
}

func (p *Pods) add(more *Pods) {
	p.Slots += more.Slots
	p.Created += more.Created
	p.CreateFailed += more.CreateFailed
	p.HeldBack += more.HeldBack
	p.Removed += more.Removed
	p.Leftover = p.Created - p.Removed
	p.PartlyObserved += more.PartlyObserved
	p.Background += more.Background
	p.BackgroundUp += more.BackgroundUp
	p.Controls += more.Controls
	p.Bound += more.Bound
	p.Ran += more.Ran
	p.LongRunning += more.LongRunning
	p.Killed += more.Killed
	p.Anomalous += more.Anomalous
	p.Excused += more.Excused
}

// Add merges other into c, exactly, and works every rate out again.
func (c *Counts) Add(other *Counts) error {
	c.Pods.add(&other.Pods)
	c.Coverage.merge(other.Coverage)
	addEach(c.HeldBackBy, other.HeldBackBy)
	addEach(c.DeletedAt, other.DeletedAt)
	for kind, problem := range other.Problems {
		c.Problems[kind] = Problem{Pods: c.Problems[kind].Pods + problem.Pods, Example: problem.Example}
	}
	for name, more := range other.Excuses {
		c.addExcuses(name, more)
	}
	c.API.Calls += other.API.Calls
	c.API.Gaps += other.API.Gaps
	c.API.OutageSeconds = max(c.API.OutageSeconds, other.API.OutageSeconds)
	c.API.LastError = cmp.Or(other.API.LastError, c.API.LastError)
	for verb, causes := range other.API.Errors {
		for cause, n := range causes {
			c.API.addErrors(verb, cause, n)
		}
	}
	for name, more := range other.Scenarios {
		s := c.Scenario(name)
		s.add(&more.Group)
		s.Decided, s.Removed = s.Decided+more.Decided, s.Removed+more.Removed
	}
	c.Stages.Timed, c.Stages.Late = c.Stages.Timed+other.Stages.Timed, c.Stages.Late+other.Stages.Late
	c.Stages.Distorted, c.Stages.NeverReady = c.Stages.IsDistorted(), c.Stages.NeverReady+other.Stages.NeverReady
	c.Stages.NeverStarted += other.Stages.NeverStarted
	for latency, pods := range other.Slowest {
		c.Slowest.add(latency, pods...)
	}
	c.Waits = c.Waits.Plus(other.Waits)
	errs := []error{c.Chaos.add(&other.Chaos), c.Waves.add(&other.Waves), c.addRamp(other.Ramp)}
	for name, more := range other.Classes {
		errs = append(errs, c.class(name).merge(more))
	}
	plus := func(a, b Latency) Latency {
		sum, err := a.Plus(b)
		errs = append(errs, err)
		return sum
	}
	for name, more := range other.Latency {
		c.Latency[name] = plus(c.Latency[name], more)
	}
	for name, more := range other.Nodes {
		n := c.node(name)
		n.add(&more.Group)
		n.Start, n.Terminate = plus(n.Start, more.Start), plus(n.Terminate, more.Terminate)
	}
	for rule, clean := range other.RuledOut {
		c.AddRule(rule, Anomaly{Rate: clean})
	}
	for rule, anomaly := range other.Anomalies {
		c.AddRule(rule, *anomaly)
	}
	c.breakDown()
	return errors.Join(errs...)
}

// AddRule counts more cases of a rule, and more chances for it.
func (c *Counts) AddRule(rule string, more Anomaly) {
	sum := c.Anomalies[rule]
	if sum == nil {
		sum = &Anomaly{Rate: c.RuledOut[rule], Severity: model.Warning}
	}
	sum.Rate = RateOf(sum.Pods+more.Pods, sum.Of+more.Of)
	if sum.Violations += more.Violations; sum.Violations > 0 {
		sum.Severity = model.Violation
	}
	if sum.FirstAt.IsZero() || !more.FirstAt.IsZero() && more.FirstAt.Before(sum.FirstAt) {
		sum.FirstAt = more.FirstAt
	}
	if sum.Pods > 0 {
		c.Anomalies[rule] = sum
		delete(c.RuledOut, rule)
	} else if sum.Of > 0 {
		c.RuledOut[rule] = sum.Rate
	}
}

func (c *Counts) breakDown() {
	for rule, anomaly := range c.Anomalies {
		if anomaly.ByNode, anomaly.ByScenario = map[string]Rate{}, map[string]Rate{}; len(c.Classes) > 0 {
			anomaly.ByClass = map[string]Rate{}
		}
		for name, class := range c.Classes {
			class.rateInto(anomaly.ByClass, name, rule)
		}
		for name, n := range c.Nodes {
			n.rateInto(anomaly.ByNode, name, rule)
		}
		for name, s := range c.Scenarios {
			s.rateInto(anomaly.ByScenario, name, rule)
		}
	}
}

func (g *Group) rateInto(rates map[string]Rate, name, rule string) {
	if g.Exposed[rule]+g.Tripped[rule] > 0 {
		rates[name] = RateOf(g.Tripped[rule], g.Exposed[rule])
	}
}
