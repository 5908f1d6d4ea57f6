package stats

import (
	"cmp"
	"maps"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
)

// MetricsSink hears of each count as it is made, as a metrics server does.
type MetricsSink interface {
	Reached(model.Milestone, *model.PodState)
	Sampled(model.Latency, time.Duration)
	Tripped(rule string, severity model.Severity)
	Held(model.Hold)
	Failed(*model.Failure)
}

type noMetrics struct{}

func (noMetrics) Reached(model.Milestone, *model.PodState) {}
func (noMetrics) Sampled(model.Latency, time.Duration)     {}
func (noMetrics) Tripped(string, model.Severity)           {}
func (noMetrics) Held(model.Hold)                          {}
func (noMetrics) Failed(*model.Failure)                    {}

// Reader is a Tally that cannot be changed.
type Reader interface {
	Pods() Pods
	Percentiles(model.Latency) Latency
	Anomalies() (violations, warnings int)
	Thresholds() []ThresholdResult
	Throughput() Throughput
	CapHasFilled() bool
	InFlight() int
	OutageBegan() time.Time
}

// Tally keeps a run's counts as it goes. It is not safe for concurrent use.
type Tally struct {
	// MetricsSink may be replaced before the first count.
	MetricsSink MetricsSink

	counts     Counts
	rules      map[string]*Anomaly
	histograms map[histogramKey]*hdr.PackedHistogram
	// copies are those of the last snapshot. In a large pool, most nodes have no new sample by the next.
	copies map[histogramKey]histogramCopy
	// tested names the class under test, in a run of several.
	tested     string
	thresholds []*thresholdTracker
	window     Window
	pace       pace
	shape      model.Shape
	length     time.Duration
	waves      map[int]*openWave

	now time.Time
	// outageFrom is how far the present outage has been counted. It is zero while the watch works.
	outageFrom, outageBegan time.Time
}

// NewTally starts counting at start, for a load with this rate and cap.
func NewTally(start time.Time, thresholds []Threshold, qps float64, maxInFlight int) *Tally {
	t := &Tally{
		MetricsSink: noMetrics{}, counts: NewCounts(), rules: map[string]*Anomaly{}, histograms: map[histogramKey]*hdr.PackedHistogram{},
		copies: map[histogramKey]histogramCopy{}, now: start, waves: map[int]*openWave{}, window: newWindow(start), pace: pace{loadStart: start, runStart: start, qps: qps, maxInFlight: maxInFlight},
	}
	for _, threshold := range thresholds {
		t.thresholds = append(t.thresholds, &thresholdTracker{Threshold: threshold})
	}
	return t
}

// SetClasses has the tally count these classes apart, if there are several. The first is the one under test.
func (t *Tally) SetClasses(names []string) {
	for i := 0; i < len(names) && len(names) > 1; i++ {
		t.tested = names[0]
		t.counts.class(names[i])
	}
}

func (t *Tally) classOf(state *model.PodState) string { return cmp.Or(state.Plan.Variant, t.tested) }

// eachGroup visits the scenario, the class and the node that a pod is counted in.
func (t *Tally) eachGroup(state *model.PodState, visit func(*Group)) {
	visit(&t.scenarioOf(state).Group)
	if class := t.classOf(state); class != "" {
		visit(&t.counts.class(class).Group)
	}
	if state.Node != "" {
		visit(&t.counts.node(state.Node).Group)
	}
}

// Observe counts what needs no judging: API calls, their errors, and outages. It must see an
// observation before the judge does.
func (t *Tally) Observe(o *model.Observation) {
	t.now = o.At
	failed := o.IsAPIError()
	if failed || o.Kind == model.CreateAnswered || o.Kind == model.DeleteAnswered {
		t.counts.API.Calls++
		t.count(APIErrorRate, 1, 0)
	}
	if failed {
		t.counts.API.addErrors(o.Failure.Verb, o.Failure.Cause, 1)
		t.counts.API.LastError = o.Failure.Message
		t.window.APIErrors++
		t.MetricsSink.Failed(o.Failure)
		t.count(APIErrorRate, 0, 1)
	}
	switch {
	case o.Kind == model.WatchLost && t.outageFrom.IsZero():
		t.outageFrom, t.outageBegan = o.At, o.At
	case o.IsPodEvent() || o.Kind == model.WatchAlive || o.Kind == model.Relisted:
		t.countOutage(o.At)
		t.outageFrom, t.outageBegan = time.Time{}, time.Time{}
	case o.Kind == model.Gap:
		t.counts.API.Gaps++
	case o.Kind == model.FaultAnswered:
		t.counts.Chaos.LastError = cmp.Or(o.Request.Injection.Error, t.counts.Chaos.LastError)
	case o.Kind == model.SlotMissed:
		t.slotMissed(o.Hold)
		t.countSlot(model.Plan{Wave: o.Wave}, true)
	case o.Kind == model.LoadBegan:
		t.pace.loadStart = o.At
	case o.Kind == model.LoadEnded:
		t.pace.loadEnd = o.At
		t.noteCapEased()
	}
	if latency, ok := o.CallLatency(); ok {
		t.sample(latency, o.At.Sub(o.Since))
		if t.holdToThresholds(latency, o.At.Sub(o.Since)); latency == model.SendLag {
			t.countSlot(*cmp.Or(o.Request.Plan, &model.Plan{}), false)
		}
	}
}

func (t *Tally) countOutage(until time.Time) {
	if !t.outageFrom.IsZero() && until.After(t.outageFrom) {
		seconds := until.Sub(t.outageFrom).Seconds()
		t.counts.API.OutageSeconds += seconds
		t.window.OutageSeconds += seconds
		t.outageFrom = until
	}
}

// OutageBegan is when the watch was lost, or zero while it works.
func (t *Tally) OutageBegan() time.Time { return t.outageBegan }

// Reached counts a milestone.
func (t *Tally) Reached(milestone model.Milestone, state *model.PodState) {
	if state.Plan.Control {
		t.countControl(milestone, state)
		return
	}
	t.MetricsSink.Reached(milestone, state)
	t.counts.Chaos.reached(milestone, state.Plan.Chaos)
	t.followWave(milestone, state)
	pods := &t.counts.Pods
	if state.Plan.Background && t.countBackground(milestone, state) {
		return
	}
	switch milestone {
	case model.CreateFailed:
		pods.CreateFailed++
	case model.Created:
		if state.Late && pods.CreateFailed > 0 {
			pods.CreateFailed--
		}
		pods.Created++
		t.window.Created++
		t.eachGroup(state, func(g *Group) { g.Pods++ })
		t.countAnomalous(state, 1, 0)
	case model.Bound:
		pods.Bound++
		t.countOnNode(state).Pods++
		pods.LongRunning += oneIf(state.LongRunning)
	case model.DeleteBegun:
		t.counts.DeletedAt[state.Stage]++
	case model.Troubled:
		t.countProblem(state)
	case model.Gone:
		pods.Removed++
		t.counts.Waits = t.counts.Waits.Plus(state.Waited)
		t.window.Removed++
		t.scenarioOf(state).Removed++
		t.noteCapEased()
		pods.PartlyObserved += oneIf(state.PartlyObserved)
	case model.Ran:
		t.pace.lastRan = t.now
		if pods.Ran++; t.classOf(state) != "" {
			t.counts.class(t.classOf(state)).Ran++
		}
	case model.StagesTimed:
		t.counts.Stages.Timed++
	case model.EventsLate:
		t.counts.Stages.Late++
	case model.NeverReady:
		t.counts.Stages.NeverReady++
	case model.Recorded:
		t.counts.Slowest.consider(state)
	case model.Killed:
		pods.Killed++
	case model.Judged:
		if state.Decided {
			t.scenarioOf(state).Decided++
		}
	default:
	}
}

func (t *Tally) countProblem(state *model.PodState) {
	t.counts.Problems[state.Problem] = Problem{Pods: t.counts.Problems[state.Problem].Pods + 1, Example: state.ProblemDetail}
}

// countControl counts a control pod in its own scenario alone. That scenario is listed from when one is first asked for.
func (t *Tally) countControl(milestone model.Milestone, state *model.PodState) {
	scenario := t.counts.Scenario(model.ControlScenario)
	switch milestone {
	case model.Created:
		t.counts.Pods.Controls++
		scenario.Pods++
	case model.Bound:
		t.countOnNode(state)
	case model.Troubled:
		t.countProblem(state)
	case model.Gone:
		scenario.Removed++
	case model.Judged:
		scenario.Decided += oneIf(state.Decided)
	default:
	}
}

// countBackground reports whether the milestone is one that only counts for the pods of the churn.
func (t *Tally) countBackground(milestone model.Milestone, state *model.PodState) bool {
	pods := &t.counts.Pods
	pods.Background += oneIf(milestone == model.Created)
	pods.BackgroundUp += oneIf(milestone == model.Settled && state.Met)
	t.pace.backgroundGone += oneIf(milestone == model.Gone)
	if milestone == model.Bound {
		t.countOnNode(state)
	}
	return milestone == model.Bound || milestone == model.Ran || milestone == model.Killed || milestone == model.DeleteBegun
}

// countOnNode gives a pod's node what the pod could trip, and did trip, while it had none.
func (t *Tally) countOnNode(state *model.PodState) *Node {
	n := t.counts.node(state.Node)
	for _, rule := range state.ExposedUnbound {
		n.Exposed[rule]++
	}
	for _, rule := range state.Rules {
		n.Tripped[rule]++
	}
	return n
}

// HasUsed reports whether a pod has been bound to the node.
func (t *Tally) HasUsed(node string) bool { return t.counts.Nodes[node] != nil }

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Unnamed is the scenario of pods that podchurn did not make.
const Unnamed = "(stream)"

func (t *Tally) scenarioOf(state *model.PodState) *Scenario {
	return t.counts.Scenario(cmp.Or(state.Scenario, Unnamed))
}

func (t *Tally) count(subject string, samples, over int) {
	for _, tracker := range t.thresholds {
		if tracker.subject == subject {
			tracker.add(samples, over)
		}
	}
}

// Pods is the account of pods so far.
func (t *Tally) Pods() Pods { return t.counts.Pods }

// Snapshot copies the counts so far. Encoding their histograms is slow, so that is left to the
// function that it returns, which another goroutine may call.
func (t *Tally) Snapshot() func() Counts {
	counts := NewCounts()
	for rule, anomaly := range t.rules {
		counts.AddRule(rule, *anomaly)
	}
	_ = counts.Add(&t.counts) // No two of its histograms meet, so nothing can fail to decode.
	t.addOpenWaves(&counts)
	for key, h := range t.histograms {
		if t.copies[key].count != h.TotalCount() {
			clone := h.Clone()
			t.copies[key] = histogramCopy{h.TotalCount(), sync.OnceValue(func() Latency { return latencyOf(clone) })}
		}
	}
	copies := maps.Clone(t.copies)
	return func() Counts {
		for _, latency := range model.Latencies {
			counts.Latency[latency] = Latency{}
		}
		for key, c := range copies {
			counts.setLatency(key, c.latency())
		}
		return counts
	}
}

// Reconcile brings the account of pods in line with what a sweep found. The unknown pods
// come of creates that seemed to fail, or that an abort left unanswered.
func (t *Tally) Reconcile(swept *model.Swept, unknown int) {
	pods := &t.counts.Pods
	if swept.Listed {
		pods.Created += unknown
		pods.Removed = pods.Created - (len(swept.Left) - swept.Canaries)
	}
	pods.CreateFailed = max(pods.Slots-pods.HeldBack-pods.Created, 0)
}
