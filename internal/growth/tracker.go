package growth

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// Key names a gauge of one component. Pod is empty for a daemon.
type Key struct {
	Node      string
	Pod       types.UID
	Component model.Component
	Gauge     model.Gauge
}

// history is a gauge over the life of one process.
type history struct {
	Series
	pid    int
	limit  float64
	latest model.GaugePoint
}

// A gauge that has come within nearLimit of its limit cannot go on rising.
const nearLimit = 0.95

// add ends the series at the limit, where a leak would seem to level off.
func (h *history) add(seconds, value, limit float64) {
	if h.limit > 0 && h.latest.Value >= nearLimit*h.limit && h.samples >= MinSamples {
		return
	}
	h.Add(seconds, value)
	h.latest = model.GaugePoint{Seconds: seconds, Value: value}
	h.limit = limit
}

// Work is something that is done again and again, and that a gauge may grow with.
type Work string

// PodWork is a pod that was bound to the node.
const PodWork Work = "pod"

// workKey has no pod for the work on a whole node.
type workKey struct {
	node string
	pod  types.UID
	work Work
}

type workHistory struct {
	Series
	count int
}

// Tracker follows the usage samples of one load. Its memory does not grow with the load's length.
type Tracker struct {
	current map[Key]*history
	// earlier has the longest history of a process that has been replaced.
	earlier   map[Key]*history
	work      map[workKey]*workHistory
	sandboxes map[string]*Series
}

// NewTracker returns one with no samples.
func NewTracker() *Tracker {
	return &Tracker{
		current:   map[Key]*history{},
		earlier:   map[Key]*history{},
		work:      map[workKey]*workHistory{},
		sandboxes: map[string]*Series{},
	}
}

// Count notes work on a node, and on one of its long-lived pods unless pod is empty.
func (t *Tracker) Count(node string, pod types.UID, work Work) {
	for _, key := range slices.Compact([]workKey{{node: node, pod: pod, work: work}, {node: node, work: work}}) {
		if t.work[key] == nil {
			t.work[key] = &workHistory{}
		}
		t.work[key].count++
	}
}

// Add takes a node's sample, that many seconds after the load began.
func (t *Tracker) Add(seconds float64, sample *model.UsageSample) {
	if t.sandboxes[sample.Node] == nil {
		t.sandboxes[sample.Node] = &Series{}
	}
	t.sandboxes[sample.Node].Add(seconds, float64(sample.Sandboxes))
	for key, w := range t.work {
		if key.node == sample.Node {
			w.Add(seconds, float64(w.count))
		}
	}
	for _, usage := range sample.Usages {
		for gauge, value := range usage.Values {
			h := t.historyOf(Key{Node: sample.Node, Pod: usage.Pod, Component: usage.Component, Gauge: gauge}, usage.PID)
			h.add(seconds, float64(value), float64(usage.Limits[gauge]))
		}
	}
}

func (t *Tracker) historyOf(key Key, pid int) *history {
	if h := t.current[key]; h == nil || h.pid != pid {
		t.earlier[key] = longer(t.earlier[key], h)
		t.current[key] = &history{pid: pid}
	}
	return t.current[key]
}

func longer(a, b *history) *history {
	if a == nil || b != nil && b.samples >= a.samples {
		return b
	}
	return a
}

// Samples counts those of a node.
func (t *Tracker) Samples(node string) int {
	if t.sandboxes[node] == nil {
		return 0
	}
	return t.sandboxes[node].samples
}

// Result is the test of one series.
type Result struct {
	Key
	Fit
	Grew bool
	// FollowsSandboxes says that a daemon's gauge rose as its node gained sandboxes, so that it cannot be judged.
	FollowsSandboxes bool
	// Limit is where the gauge runs out, or zero. Latest is its last point.
	Limit  float64
	Latest model.GaugePoint
	// Points and Rates are set for one that grew. Rates has how often each kind of work was done meanwhile, per second.
	Points []model.GaugePoint
	Rates  map[Work]float64
}

// Results tests each series that is long enough.
func (t *Tracker) Results() (results []Result) {
	for _, key := range slices.SortedFunc(maps.Keys(t.current), compareKeys) {
		h := longer(t.earlier[key], t.current[key])
		if fit, ok := h.Fit(); ok {
			results = append(results, Result{Key: key, Fit: fit, Limit: h.limit, Latest: h.latest})
		}
	}
	for i := range results {
		r := &results[i]
		if !r.Grows(r.Gauge, len(results)) {
			continue
		}
		r.FollowsSandboxes = r.Pod == "" && t.gainedSandboxes(r)
		r.Grew = !r.FollowsSandboxes
		r.Points = longer(t.earlier[r.Key], t.current[r.Key]).Points()
		r.Rates = t.ratesDuring(r)
	}
	return results
}

func compareKeys(a, b Key) int {
	return cmp.Or(
		cmp.Compare(a.Node, b.Node),
		cmp.Compare(a.Component, b.Component),
		cmp.Compare(slices.Index(model.Gauges, a.Gauge), slices.Index(model.Gauges, b.Gauge)),
		cmp.Compare(a.Pod, b.Pod),
	)
}

// gainedSandboxes compares the node's sandboxes at the two ends of the fit, as their floors.
func (t *Tracker) gainedSandboxes(r *Result) bool {
	const minGain, minGainShare = 3, 0.1
	quarter := (r.Last.Seconds - r.First.Seconds) / 4
	series := t.sandboxes[r.Node]
	before := series.floorBetween(r.First.Seconds, r.First.Seconds+quarter)
	after := series.floorBetween(r.Last.Seconds-quarter, r.Last.Seconds)
	return after-before >= max(minGain, minGainShare*before)
}

func (t *Tracker) ratesDuring(r *Result) map[Work]float64 {
	rates := map[Work]float64{}
	for key, w := range t.work {
		if key.node != r.Node || key.pod != r.Pod {
			continue
		}
		if inside := w.between(r.First.Seconds, r.Last.Seconds); len(inside) > 1 && slope(inside) > 0 {
			rates[key.work] = slope(inside)
		}
	}
	return rates
}
