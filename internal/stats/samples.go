package stats

import (
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"podchurn/internal/model"
)

// histogramKey has at most one of node, class, daemon, fault and rampStep. With none it is the whole run's.
type histogramKey struct {
	latency             model.Latency
	node, class, daemon string
	fault               model.Fault
	rampStep            int
}

// histogramCopy is a histogram as it was at some count. It is encoded once, when first asked for.
type histogramCopy struct {
	count   int64
	latency func() Latency
}

// recordIn makes a histogram at its first sample.
func recordIn[K comparable](histograms map[K]*hdr.PackedHistogram, key K, newHistogram func() *hdr.PackedHistogram, took time.Duration) {
	if histograms[key] == nil {
		histograms[key] = newHistogram()
	}
	_ = histograms[key].RecordValue(int64(min(max(took, 0), longestLatency))) // It is in range.
}

// Measured records a latency of one pod. One of --versus counts only in its class's figures.
func (t *Tally) Measured(latency model.Latency, state *model.PodState, took time.Duration) {
	followsFault := latency == model.DeathLatency || latency == model.BootDeathLatency
	if class := t.classOf(state); class != "" && latency != model.WatchLag && !followsFault {
		recordIn(t.histograms, histogramKey{latency: latency, class: class}, NewHistogram, took)
	}
	if state.Plan.Variant != "" {
		return
	}
	if followsFault {
		recordIn(t.histograms, histogramKey{latency: latency, fault: state.Plan.Chaos.Fault}, newNodeHistogram, took)
		return
	}
	if latency == model.StartLatency && state.StartedAt.IsZero() {
		t.counts.Stages.NeverStarted++
	}
	t.sample(latency, took)
	t.checkThresholds(latency, took)
	if state.Node != "" && (latency == model.StartLatency || latency == model.TerminateLatency) {
		recordIn(t.histograms, histogramKey{latency: latency, node: state.Node}, newNodeHistogram, took)
		if step := t.rampStepAt(state.CreateSentAt); step > 0 {
			recordIn(t.histograms, histogramKey{latency: latency, rampStep: step}, newNodeHistogram, took)
		}
	}
}

func (t *Tally) sample(latency model.Latency, took time.Duration) {
	t.MetricsSink.Sampled(latency, took)
	recordIn(t.histograms, histogramKey{latency: latency}, NewHistogram, took)
	recordIn(t.window.Histograms, latency, NewHistogram, took)
}

// Percentiles is a latency so far, without its histogram.
func (t *Tally) Percentiles(latency model.Latency) Latency {
	return percentilesOf(t.histograms[histogramKey{latency: latency}])
}

func (c *Counts) setLatency(key histogramKey, latency Latency) {
	switch {
	case key.daemon != "":
		c.restartsOf(key.daemon).Recovery = latency
	case key.latency == model.BootDeathLatency:
		c.Chaos.Fault(key.fault).BootDeath = latency
	case key.latency == model.DeathLatency:
		c.Chaos.Fault(key.fault).Death = latency
	case key.rampStep > 0 && key.latency == model.StartLatency:
		c.Ramp[key.rampStep-1].Start = latency
	case key.rampStep > 0:
		c.Ramp[key.rampStep-1].Terminate = latency
	case key.class != "":
		c.class(key.class).Latency[key.latency] = latency
	case key.node == "":
		c.Latency[key.latency] = latency
	case key.latency == model.StartLatency:
		c.node(key.node).Start = latency
	default:
		c.node(key.node).Terminate = latency
	}
}
