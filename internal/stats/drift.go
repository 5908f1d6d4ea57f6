package stats

import (
	"cmp"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/combin"

	"podchurn/internal/model"
)

const (
	seriesSize = 2048
	// The early side is the quarter of the load that follows the warm-up, and the late side its last quarter.
	warmUpShare, sideShare = 0.1, 0.25
	usualBlocks            = 8
	// falseAlarms is the chance, for each latency, that noise alone parts the blocks of any node.
	falseAlarms  = 1.0 / 250
	minBlockSize = 3
	// A rise counts from half as much again, and from a second.
	minRiseRatio = 1.5
	minRise      = time.Second
)

// series is an even sample of a latency over time. When it is full it drops every other point.
type series struct {
	points       []point
	seen, stride int
}

// point is in seconds, which float32 holds well enough for a trend.
type point struct{ at, value float32 }

func (s *series) add(at, value time.Duration) {
	if s.seen++; s.seen%s.stride != 0 {
		return
	}
	if s.points = append(s.points, point{float32(at.Seconds()), float32(value.Seconds())}); len(s.points) == seriesSize {
		for i := range seriesSize / 2 {
			s.points[i] = s.points[2*i+1]
		}
		s.points, s.stride = s.points[:seriesSize/2], 2*s.stride
	}
}

func (s *series) between(from, to float64) []float64 {
	var values []float64
	for _, p := range s.points {
		if at := float64(p.at); at >= from && at < to {
			values = append(values, float64(p.value))
		}
	}
	return values
}

// Drift compares a latency's late median with its early one.
type Drift struct {
	// Node is empty for the run as a whole.
	Node    string        `json:"node,omitempty"`
	Latency model.Latency `json:"latency"`
	EarlyMs float64       `json:"earlyMs"`
	LateMs  float64       `json:"lateMs"`
	Rose    bool          `json:"rose"`
}

// nodeLatency has no node for the run as a whole.
type nodeLatency struct {
	node    string
	latency model.Latency
}

// Trends follows latencies through a run, for all nodes together and for each.
type Trends map[nodeLatency]*series

// Add takes a sample, at that time after the run's start. One with no node counts only for all together.
func (t Trends) Add(node string, latency model.Latency, at, took time.Duration) {
	for _, key := range slices.Compact([]nodeLatency{{node, latency}, {latency: latency}}) {
		if t[key] == nil {
			t[key] = &series{stride: 1}
		}
		t[key].add(at, took)
	}
}

// Drifts tests each trend over a load of that length. It leaves out those with too few samples.
func (t Trends) Drifts(load time.Duration) []Drift {
	var drifts []Drift
	length, nodes := load.Seconds(), map[string]bool{}
	for key := range t {
		nodes[key.node] = true
	}
	for key, s := range t {
		early, late := s.between(warmUpShare*length, (warmUpShare+sideShare)*length), s.between((1-sideShare)*length, length)
		needed := blocksFor(1)
		if key.node != "" {
			needed = blocksFor(len(nodes) - 1)
		}
		blocks := min(min(len(early), len(late))/minBlockSize, max(usualBlocks, needed))
		if blocks < needed {
			continue
		}
		// Neighbouring samples share the node's mood, so they are no independent evidence. Blocks of them are.
		isClear := slices.Min(blockMedians(late, blocks)) > slices.Max(blockMedians(early, blocks))
		before, after := Median(early), Median(late)
		drifts = append(drifts, Drift{
			Node: key.node, Latency: key.latency, EarlyMs: Millis(int64(before * 1e9)), LateMs: Millis(int64(after * 1e9)),
			Rose: isClear && after >= minRiseRatio*before && after-before >= minRise.Seconds(),
		})
	}
	slices.SortFunc(drifts, func(a, b Drift) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Latency, b.Latency)) })
	return drifts
}

// StageThatGrew returns the stage that gained the most time, if it or the start as a whole rose.
func StageThatGrew(drifts []Drift) (stage Drift, ok bool) {
	for _, d := range drifts {
		ok = ok || d.Rose && d.Node == "" && (d.Latency.IsStage() || d.Latency == model.StartLatency)
		if d.Latency.IsStage() && d.LateMs-d.EarlyMs > stage.LateMs-stage.EarlyMs {
			stage = d
		}
	}
	return stage, ok && stage.Latency != ""
}

// blocksFor is the fewest blocks a side that allow for testing this many nodes (Bonferroni). By chance,
// n late blocks all top n early ones once in 2n choose n.
func blocksFor(nodes int) int {
	blocks := 1
	for float64(combin.Binomial(2*blocks, blocks))*falseAlarms < float64(nodes) {
		blocks++
	}
	return blocks
}

func blockMedians(values []float64, blocks int) []float64 {
	medians := make([]float64, blocks)
	for i := range medians {
		medians[i] = Median(values[i*len(values)/blocks : (i+1)*len(values)/blocks])
	}
	return medians
}

// Median is the middle of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
