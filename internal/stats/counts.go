package stats

import (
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
	Anomalies  map[string]*Anomaly       `json:"anomalies"`
	RuledOut   map[string]Rate           `json:"ruledOut"`
	Signatures []Signature               `json:"signatures,omitempty"`
	Problems   map[model.Problem]Problem `json:"problems"`
	// Excuses is by explanation.
	Excuses   map[string]Excuses        `json:"excuses,omitempty"`
	Chaos     Chaos                     `json:"chaos"`
	API       API                       `json:"api"`
	Scenarios map[string]*Scenario      `json:"scenarios"`
	Nodes     map[string]*Node          `json:"nodes"`
	Wear      map[model.WearAction]Wear `json:"wear,omitempty"`
	// Restarts is by daemon.
	Restarts map[string]*Restarts `json:"restarts,omitempty"`
	// Classes is empty without --versus.
	Classes map[string]*Class `json:"classes,omitempty"`
}

// Stages says how far the stages that are timed by Events can be trusted.
type Stages struct {
	model.StageCoverage
	Distorted bool `json:"distorted"`
	// NeverReady pods are samples of the ready stage, with the time for which they were waited for.
	NeverReady int `json:"neverReady,omitempty"`
	// NeverStarted pods are samples of the start latency in the same way.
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
	// Background counts the created pods of --background, and BackgroundUp those of them that
	// became ready. Bound, Ran, LongRunning and Killed leave them out.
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
	// Excused pods had a symptom excused by something other than podchurn's own actions.
	Excused int `json:"excused"`
}

// Churned counts the created pods except the background ones.
func (p *Pods) Churned() int { return p.Created - p.Background }

// Anomaly is the count of one rule. For the rules that judge a whole run it counts nodes.
type Anomaly struct {
	// Severity is violation if any finding was one, and Violations counts those.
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

// Group is the pods of one scenario, node or class.
type Group struct {
	Pods int `json:"pods"`
	// Exposed and Tripped count, by rule, the pods that it was checked on and those that tripped it.
	Exposed map[string]int `json:"exposed,omitempty"`
	Tripped map[string]int `json:"tripped,omitempty"`
}

func newGroup() Group { return Group{Exposed: map[string]int{}, Tripped: map[string]int{}} }

// Scenario is the outcome of one scenario.
type Scenario struct {
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
	// Decided counts the pods whose expectations were all checked.
	Decided int `json:"decided"`
	Removed int `json:"removed,omitempty"`
	Group
	// Classes is empty without --versus.
	Classes map[string]Group `json:"classes,omitempty"`
}

// Node is the outcome on one node.
type Node struct {
	Group
	Start     Latency `json:"start"`
	Terminate Latency `json:"terminate"`
}

// NewCounts returns empty counts.
func NewCounts() Counts {
	c := Counts{
		HeldBackBy: map[model.Hold]int{},
		DeletedAt:  map[model.Stage]int{},
		Latency:    map[model.Latency]Latency{},
		Anomalies:  map[string]*Anomaly{},
		RuledOut:   map[string]Rate{},
		Problems:   map[model.Problem]Problem{},
		API:        API{Errors: map[string]map[model.Cause]int{}},
		Scenarios:  map[string]*Scenario{},
		Nodes:      map[string]*Node{},
		Slowest:    Slowest{},
		Coverage:   Ledger{},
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
