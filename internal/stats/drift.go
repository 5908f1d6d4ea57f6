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
	warmUpShare   = 0.1
	sideShare     = 0.25
	defaultBlocks = 8
	// falsePositiveRate is the chance, for each latency, that noise alone puts all late blocks above all early ones on some node.
	falsePositiveRate = 1.0 / 250
	minBlockSize      = 3
	// A rise must reach both of these.
	minRiseRatio = 1.5
	minRise      = time.Second
	// minStreamRise takes the place of minRise for what does not wait for the kubelet's relist, which comes once a second.
	minStreamRise = 250 * time.Millisecond
)

// series is an even sample of a latency over time. When it is full it drops every other point.
type series struct {
	points       []point
	seen, stride int
}

// point is in seconds, which float32 holds well enough for a trend.
type point struct{ at, value float32 }

func (s *series) add(at, value time.Duration) {
	s.seen++
	if s.seen%s.stride != 0 {
		return
	}
	s.points = append(s.points, point{at: float32(at.Seconds()), value: float32(value.Seconds())})
	if len(s.points) < seriesSize {
		return
	}
	for i := range seriesSize / 2 {
		s.points[i] = s.points[2*i+1]
	}
	s.points = s.points[:seriesSize/2]
	s.stride *= 2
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
	length := load.Seconds()
	nodes := map[string]bool{}
	for key := range t {
		nodes[key.node] = true
	}
	for key, s := range t {
		early := s.between(warmUpShare*length, (warmUpShare+sideShare)*length)
		late := s.between((1-sideShare)*length, length)
		needed := blocksFor(1)
		if key.node != "" {
			needed = blocksFor(len(nodes) - 1)
		}
		blocks := min(min(len(early), len(late))/minBlockSize, max(defaultBlocks, needed))
		if blocks < needed {
			continue
		}
		// Neighbouring samples are autocorrelated, so the test is on the medians of blocks.
		isSignificant := slices.Min(blockMedians(late, blocks)) > slices.Max(blockMedians(early, blocks))
		before := Median(early)
		after := Median(late)
		least := minRise
		if key.latency == model.ExecLatency || key.latency == model.LogsLatency {
			least = minStreamRise
		}
		drifts = append(drifts, Drift{
			Node:    key.node,
			Latency: key.latency,
			EarlyMs: Millis(int64(before * 1e9)),
			LateMs:  Millis(int64(after * 1e9)),
			Rose:    isSignificant && after >= minRiseRatio*before && after-before >= least.Seconds(),
		})
	}
	slices.SortFunc(drifts, func(a, b Drift) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Latency, b.Latency)) })
	return drifts
}

// MostSlowedStage returns the stage that gained the most time, if it or the start as a whole rose.
func MostSlowedStage(drifts []Drift) (stage Drift, ok bool) {
	for _, d := range drifts {
		ok = ok || d.Rose && d.Node == "" && (d.Latency.IsStage() || d.Latency == model.StartLatency)
		if d.Latency.IsStage() && d.LateMs-d.EarlyMs > stage.LateMs-stage.EarlyMs {
			stage = d
		}
	}
	return stage, ok && stage.Latency != ""
}

// blocksFor is the fewest blocks per side that allow for testing this many nodes (Bonferroni). By chance,
// n late blocks all exceed n early ones once in (2n choose n).
func blocksFor(nodes int) int {
	blocks := 1
	for float64(combin.Binomial(2*blocks, blocks))*falsePositiveRate < float64(nodes) {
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
