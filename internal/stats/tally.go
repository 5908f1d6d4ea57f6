package stats

import (
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/pod"
)

// Mirror hears of each count as it is made, as a metrics server does.
type Mirror interface {
	Reached(pod.Milestone, *pod.Life)
	Sampled(pod.Latency, time.Duration)
	Tripped(rule string, severity pod.Severity)
	Held(pod.Hold)
	Failed(*pod.Failure)
}

type noMirror struct{}

func (noMirror) Reached(pod.Milestone, *pod.Life)   {}
func (noMirror) Sampled(pod.Latency, time.Duration) {}
func (noMirror) Tripped(string, pod.Severity)       {}
func (noMirror) Held(pod.Hold)                      {}
func (noMirror) Failed(*pod.Failure)                {}

// Tally keeps a run's counts as it goes. It is not safe for concurrent use.
type Tally struct {
	// Mirror may be replaced before the first count.
	Mirror Mirror

	counts Counts
	rules  map[string]*Anomaly
	total  map[pod.Latency]*hdr.Histogram
	nodes  map[nodeLatency]*hdr.Histogram
	drift  map[nodeLatency]*series
	gauges []*gauge
	window Window

	start, now time.Time
	// outageFrom is how far the present outage has been counted. It is zero while the watch works.
	outageFrom, outageBegan time.Time
}

// nodeLatency has no node for the run as a whole.
type nodeLatency struct {
	node    string
	latency pod.Latency
}

// NewTally starts counting at start.
func NewTally(start time.Time, thresholds []Threshold) *Tally {
	t := &Tally{
		Mirror: noMirror{}, counts: NewCounts(), rules: map[string]*Anomaly{}, total: map[pod.Latency]*hdr.Histogram{},
		nodes: map[nodeLatency]*hdr.Histogram{}, drift: map[nodeLatency]*series{},
		start: start, now: start, window: newWindow(start),
	}
	for _, latency := range pod.Latencies {
		t.total[latency] = newHistogram()
	}
	for _, threshold := range thresholds {
		t.gauges = append(t.gauges, newGauge(threshold))
	}
	return t
}

// Observe counts what needs no judging: API calls, their errors, and outages. It must see an
// observation before the judge does.
func (t *Tally) Observe(o *pod.Observation) {
	t.now = o.At
	failed := o.Failure != nil && (o.Kind != pod.DeleteAnswered || o.Failure.Cause != pod.NotFound)
	if failed || o.Kind == pod.CreateAnswered || o.Kind == pod.DeleteAnswered {
		t.counts.API.Calls++
		t.count(apiErrorRate, 1, 0)
	}
	if failed {
		t.counts.API.addErrors(o.Failure.Verb, o.Failure.Cause, 1)
		t.counts.API.LastError = o.Failure.Message
		t.window.APIErrors++
		t.Mirror.Failed(o.Failure)
		t.count(apiErrorRate, 0, 1)
	}
	switch {
	case o.Kind == pod.WatchLost && t.outageFrom.IsZero():
		t.outageFrom, t.outageBegan = o.At, o.At
	case o.IsPodEvent() || o.Kind == pod.WatchAlive || o.Kind == pod.Relisted:
		t.countOutage(o.At)
		t.outageFrom, t.outageBegan = time.Time{}, time.Time{}
	case o.Kind == pod.Gap:
		t.counts.API.Gaps++
	case o.Kind == pod.SlotMissed:
		t.hold(pod.HeldByAPI)
	case o.Since.IsZero():
	case o.Kind == pod.CreateSent:
		t.sample(pod.SendLag, o.At.Sub(o.Since))
	case o.Kind == pod.CreateAnswered && (!failed || o.Failure.Cause == pod.Timeout):
		t.sample(pod.CreateLatency, o.At.Sub(o.Since))
	case o.Kind == pod.DeleteAnswered && (!failed || o.Failure.Cause == pod.Timeout):
		t.sample(pod.DeleteLatency, o.At.Sub(o.Since))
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

// Slot counts one slot of the schedule. hold is empty for one that was used.
func (t *Tally) Slot(hold pod.Hold) {
	t.counts.Pods.Slots++
	t.window.Slots++
	if hold != "" {
		t.hold(hold)
	}
}

func (t *Tally) hold(hold pod.Hold) {
	t.counts.Pods.HeldBack++
	t.counts.HeldBackBy[hold]++
	t.window.HeldBack++
	t.Mirror.Held(hold)
}

// Reached counts a milestone.
func (t *Tally) Reached(milestone pod.Milestone, life *pod.Life) {
	t.Mirror.Reached(milestone, life)
	pods := &t.counts.Pods
	switch milestone {
	case pod.CreateFailed:
		pods.CreateFailed++
	case pod.Created:
		if life.Late && pods.CreateFailed > 0 {
			pods.CreateFailed--
		}
		pods.Created++
		t.window.Created++
		t.scenarioOf(life).Pods++
		t.count(anomalyRate, 1, 0)
	case pod.Bound:
		pods.Bound++
		t.counts.node(life.Node).Pods++
		pods.LongRunning += oneIf(life.LongRunning)
	case pod.DeleteBegun:
		t.counts.DeletedAt[life.Stage]++
	case pod.Troubled:
		t.counts.Problems[life.Problem] = Problem{Pods: t.counts.Problems[life.Problem].Pods + 1, Example: life.ProblemDetail}
	case pod.Gone:
		pods.Removed++
		t.window.Removed++
		pods.PartlyObserved += oneIf(life.PartlyObserved)
		pods.Ran += oneIf(life.Ran)
		pods.Killed += oneIf(life.Killed)
		t.scenarioOf(life).Decided += oneIf(life.Decided)
	case pod.Started, pod.ReadyForActions, pod.Settled, pod.Abandoned:
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Unnamed is the scenario of pods that podchurn did not make.
const Unnamed = "(stream)"

func (t *Tally) scenarioOf(life *pod.Life) *Scenario {
	if life.Scenario == "" {
		return t.counts.Scenario(Unnamed)
	}
	return t.counts.Scenario(life.Scenario)
}

// Measured records a latency of one pod.
func (t *Tally) Measured(latency pod.Latency, life *pod.Life, took time.Duration) {
	t.sample(latency, took)
	if life.Node == "" || latency != pod.StartLatency && latency != pod.TerminateLatency {
		return
	}
	key := nodeLatency{life.Node, latency}
	if t.nodes[key] == nil {
		t.nodes[key] = newNodeHistogram()
	}
	record(t.nodes[key], took)
	for _, key := range [...]nodeLatency{key, {latency: latency}} {
		if t.drift[key] == nil {
			t.drift[key] = &series{stride: 1}
		}
		t.drift[key].add(t.now.Sub(t.start), took)
	}
}

func (t *Tally) sample(latency pod.Latency, took time.Duration) {
	t.Mirror.Sampled(latency, took)
	record(t.total[latency], took)
	if t.window.Histograms[latency] == nil {
		t.window.Histograms[latency] = newHistogram()
	}
	record(t.window.Histograms[latency], took)
	for _, g := range t.gauges {
		if g.subject == string(latency) {
			g.add(1, oneIf(!g.admits(float64(took))))
		}
	}
}

func (t *Tally) count(subject string, samples, over int) {
	for _, g := range t.gauges {
		if g.subject == subject {
			g.add(samples, over)
		}
	}
}

func (t *Tally) rule(name string) *Anomaly {
	if t.rules[name] == nil {
		t.rules[name] = &Anomaly{}
	}
	return t.rules[name]
}

// Exposed counts a pod that could trip a rule.
func (t *Tally) Exposed(rule string, life *pod.Life) {
	t.rule(rule).Of++
	t.scenarioOf(life).Exposed[rule]++
	if life.Node != "" {
		t.counts.node(life.Node).Exposed[rule]++
	}
}

// Tripped counts an anomaly.
func (t *Tally) Tripped(rule string, severity pod.Severity, life *pod.Life) {
	t.Mirror.Tripped(rule, severity)
	anomaly := t.rule(rule)
	if anomaly.Pods++; anomaly.Pods == 1 {
		anomaly.FirstAt = t.now.UTC()
	}
	anomaly.Violations += oneIf(severity == pod.Violation)
	t.window.Anomalies[rule]++
	t.scenarioOf(life).Tripped[rule]++
	if life.Node != "" {
		t.counts.node(life.Node).Tripped[rule]++
	}
	if life.Anomalies == 1 {
		t.counts.Pods.Anomalous++
		t.count(anomalyRate, 0, 1)
	}
}

// RateOf is a rule's rate so far.
func (t *Tally) RateOf(rule string) Rate { return RateOf(t.rule(rule).Pods, t.rule(rule).Of) }

// Pods is the account of pods so far.
func (t *Tally) Pods() Pods { return t.counts.Pods }

// Percentiles is a latency so far, without its histogram.
func (t *Tally) Percentiles(latency pod.Latency) Latency { return percentilesOf(t.total[latency]) }

// Anomalies returns the violations and the warnings so far.
func (t *Tally) Anomalies() (violations, warnings int) {
	for _, anomaly := range t.rules {
		violations += anomaly.Violations
		warnings += anomaly.Pods - anomaly.Violations
	}
	return violations, warnings
}

// Snapshot copies the counts so far. Encoding their histograms is slow, so that is left to the
// function that it returns, which another goroutine may call.
func (t *Tally) Snapshot() func() Counts {
	counts := NewCounts()
	for rule, anomaly := range t.rules {
		counts.AddRule(rule, *anomaly)
	}
	_ = counts.Add(&t.counts) // It holds no histogram yet, so nothing can fail to decode.
	histograms := map[nodeLatency]*hdr.Histogram{}
	for latency, h := range t.total {
		histograms[nodeLatency{latency: latency}] = h.Clone()
	}
	for key, h := range t.nodes {
		histograms[key] = h.Clone()
	}
	return func() Counts {
		for key, h := range histograms {
			switch {
			case key.node == "":
				counts.Latency[key.latency] = latencyOf(h)
			case key.latency == pod.StartLatency:
				counts.node(key.node).Start = latencyOf(h)
			default:
				counts.node(key.node).Terminate = latencyOf(h)
			}
		}
		return counts
	}
}
