package leak

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"podchurn/internal/model"
)

const (
	pollInterval    = 3 * time.Second
	sampleInterval  = 30 * time.Second
	readTimeout     = 20 * time.Second
	baselineTimeout = 7 * time.Second
	parallelReads   = 8
)

// Monitor reads a set of nodes before, during and after a load. The rule node-leak judges the readings.
type Monitor struct {
	proxy     Proxy
	baselines []model.NodeSample
}

// Baseline reads the nodes before a load.
func Baseline(ctx context.Context, proxy Proxy, nodes []string) *Monitor {
	m := &Monitor{proxy: proxy}
	for _, node := range nodes {
		m.baselines = append(m.baselines, model.NodeSample{Node: node})
	}
	m.forEachNode(func(baseline *model.NodeSample) {
		// The canary's sandbox can show for a moment after its pod has gone, and would hide a leak.
		hasNoOrphans := func(s *model.NodeSample) bool { return s.Orphans() == 0 }
		*baseline = m.readUntil(ctx, baseline.Node, model.BeforeLoad, baselineTimeout, hasNoOrphans)
	})
	return m
}

// readUntil returns the first sample for which isGood is true, or else the last one within timeout.
func (m *Monitor) readUntil(
	ctx context.Context, node string, phase model.LoadPhase, timeout time.Duration, isGood func(*model.NodeSample) bool,
) (sample model.NodeSample) {
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(context.Context) (bool, error) {
		call, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		reading, err := Read(call, m.proxy, node)
		sample = model.NodeSample{Node: node, Phase: phase, NodeReading: reading}
		if err != nil {
			sample.Error = err.Error()
		}
		return isGood(&sample), nil
	})
	return sample
}

// forEachNode visits, in parallel, the nodes whose baseline could be read.
func (m *Monitor) forEachNode(visit func(baseline *model.NodeSample)) {
	workqueue.ParallelizeUntil(context.Background(), parallelReads, len(m.baselines), func(i int) {
		if m.baselines[i].Error == "" {
			visit(&m.baselines[i])
		}
	})
}

// Sample reports the baselines, and then reads the nodes periodically until ctx ends.
func (m *Monitor) Sample(ctx context.Context, emit func(model.Observation)) {
	for i := range m.baselines {
		emit(model.Observation{Kind: model.NodeSampled, Sample: &m.baselines[i]})
	}
	// The first sample comes early, so that a short run has one.
	delays := wait.Backoff{Duration: sampleInterval / 6, Factor: 6, Steps: 1}
	_ = delays.DelayFunc().Until(ctx, false, true, func(context.Context) (bool, error) {
		m.forEachNode(func(baseline *model.NodeSample) {
			sample := m.readUntil(ctx, baseline.Node, model.DuringLoad, readTimeout, func(*model.NodeSample) bool { return true })
			emit(model.Observation{Kind: model.NodeSampled, Sample: &sample})
		})
		return false, nil
	})
}

// Finish reads the nodes after the drain, until each is back at its baseline or has timed out.
func (m *Monitor) Finish(ctx context.Context, emit func(model.Observation)) {
	m.forEachNode(func(baseline *model.NodeSample) {
		sample := m.readUntil(ctx, baseline.Node, model.AfterLoad, model.LeakSettleTime, func(s *model.NodeSample) bool {
			check := model.NodeCheck{Before: baseline.NodeReading, After: s.NodeReading}
			leak, _ := check.Leak()
			return s.Error == "" && leak == ""
		})
		// After an interrupt the node has not had time to settle, so the last reading proves nothing.
		if ctx.Err() == nil {
			emit(model.Observation{Kind: model.NodeSampled, Sample: &sample})
		}
	})
}
