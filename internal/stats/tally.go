package stats

import (
	"cmp"
	"maps"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
)

// Reader is the read-only view of a Tally.
type Reader interface {
	Pods() Pods
	Percentiles(model.Latency) Latency
	Anomalies() (violations, warnings int)
	Thresholds() []ThresholdResult
	Throughput() Throughput
	InFlightLimitReached() bool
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
	// classUnderTest is empty unless the run has several classes.
	classUnderTest string
	thresholds     []*thresholdTracker
	window         Window
	timing         loadTiming
	shape          model.Shape
	length         time.Duration
	waves          map[int]*openWave

	// violations and warnings count findings.
	violations, warnings int

	now time.Time
	// Both are zero while the pod watch works.
	outageBegan        time.Time
	outageCountedUntil time.Time
}

// NewTally starts counting at start, for a load with this rate and in-flight limit.
func NewTally(start time.Time, thresholds []Threshold, qps float64, maxInFlight int) *Tally {
	t := &Tally{
		MetricsSink: noMetrics{},
		counts:      NewCounts(),
		rules:       map[string]*Anomaly{},
		histograms:  map[histogramKey]*hdr.PackedHistogram{},
		copies:      map[histogramKey]histogramCopy{},
		now:         start,
		waves:       map[int]*openWave{},
		window:      newWindow(start),
		timing:      loadTiming{loadStart: start, runStart: start, qps: qps, maxInFlight: maxInFlight},
	}
	for _, threshold := range thresholds {
		t.thresholds = append(t.thresholds, &thresholdTracker{Threshold: threshold})
	}
	return t
}

// SetClasses has the tally count these classes separately, if there are several. The first is the one under test.
func (t *Tally) SetClasses(names []string) {
	if len(names) < 2 {
		return
	}
	t.classUnderTest = names[0]
	for _, name := range names {
		t.counts.class(name)
	}
}

func (t *Tally) classOf(state *model.PodState) string {
	return cmp.Or(state.Plan.Variant, t.classUnderTest)
}

// eachGroup visits the scenario, the class and the node that a pod is counted in.
func (t *Tally) eachGroup(state *model.PodState, visit func(*Group)) {
	visit(&t.scenarioOf(state).Group)
	if class := t.classOf(state); class != "" {
		visit(&t.counts.class(class).Group)
		t.scenarioOf(state).changeClass(class, visit)
	}
	if state.Node != "" {
		visit(&t.counts.node(state.Node).Group)
	}
}

// Observe counts what needs no judging: API calls, their errors, and outages. It must see an
// observation before the judge does.
func (t *Tally) Observe(o *model.Observation) {
	t.now = o.At
	t.countCall(o)
	switch {
	case o.Kind == model.WatchLost && t.outageCountedUntil.IsZero():
		t.outageCountedUntil = o.At
		t.outageBegan = o.At
	case o.IsPodEvent() || o.Kind == model.WatchAlive || o.Kind == model.Relisted:
		t.countOutage(o.At)
		t.outageCountedUntil = time.Time{}
		t.outageBegan = time.Time{}
	case o.Kind == model.Gap:
		t.counts.API.Gaps++
	case o.Kind == model.FaultAnswered:
		t.counts.Chaos.LastError = cmp.Or(o.Request.Injection.Error, t.counts.Chaos.LastError)
	case o.Kind == model.WearDone:
		t.countWear(o)
	case o.Kind == model.RestartEnded:
		t.countRestart(o.Restart)
	case o.Kind == model.SlotMissed:
		t.slotMissed(o.Hold)
		t.countSlot(model.Plan{Wave: o.Wave}, true)
	case o.Kind == model.LoadBegan:
		t.timing.loadStart = o.At
	case o.Kind == model.LoadEnded:
		t.timing.loadEnd = o.At
		t.noteLimitReleased()
	}
	if latency, ok := o.CallLatency(); ok {
		t.sample(latency, o.At.Sub(o.Since))
		t.checkThresholds(latency, o.At.Sub(o.Since))
		if latency == model.SendLag {
			t.countSlot(*cmp.Or(o.Request.Plan, &model.Plan{}), false)
		}
	}
}

// HasUsed reports whether a pod has been bound to the node.
func (t *Tally) HasUsed(node string) bool { return t.counts.Nodes[node] != nil }

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// NoScenario is the scenario of pods that podchurn did not make.
const NoScenario = "(stream)"

func (t *Tally) scenarioOf(state *model.PodState) *Scenario {
	return t.counts.Scenario(cmp.Or(state.Scenario, NoScenario))
}

// Pods returns the pod counts so far.
func (t *Tally) Pods() Pods { return t.counts.Pods }

// Snapshot copies the counts so far. Encoding their histograms is slow, so that is left to the
// function that it returns, which another goroutine may call.
func (t *Tally) Snapshot() func() Counts {
	counts := NewCounts()
	for rule, anomaly := range t.rules {
		counts.AddRule(rule, *anomaly)
	}
	_ = counts.Add(&t.counts) // No histograms are merged, so none can fail to decode.
	t.addOpenWaves(&counts)
	for key, h := range t.histograms {
		if t.copies[key].count != h.TotalCount() {
			clone := h.Clone()
			t.copies[key] = histogramCopy{h.TotalCount(), sync.OnceValue(func() Latency { return latencyOf(clone) })}
		}
	}
	copies := maps.Clone(t.copies)
	return func() Counts {
		for _, latency := range model.PodLatencies {
			counts.Latency[latency] = Latency{}
		}
		for key, c := range copies {
			counts.setLatency(key, c.latency())
		}
		return counts
	}
}

// Reconcile corrects the pod counts by what the clean-up found. The unknown pods
// are from creates that seemed to fail, or that an abort left unanswered.
func (t *Tally) Reconcile(swept *model.Swept, unknown int) {
	pods := &t.counts.Pods
	if swept.Listed {
		pods.Created += unknown
		pods.Removed = pods.Created - (len(swept.Left) - swept.HelperPods)
	}
	pods.CreateFailed = max(pods.Slots-pods.HeldBack-pods.Created, 0)
}
