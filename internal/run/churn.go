package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"podchurn/internal/leak"
	"podchurn/internal/metrics"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/watch"
	"podchurn/internal/workload"
)

// checkCapPerNode keeps "check" from being a load test: its scenarios time probes.
const checkCapPerNode = 16

// slowestFirst orders the scenarios of a check so that the long ones do not start last.
func slowestFirst(a, b workload.PreparedScenario) int {
	return cmp.Compare(b.Expect.Within, a.Expect.Within)
}

// churn is a run of one load, with its result files and its live view.
type churn struct {
	*session
	loop      *loop
	capSource model.CapSource

	store    *result.Store
	recorder *watch.Recorder
	metrics  *metrics.Server
	writes   writeErrors
	// disk and screen do the slow work of the loop's callbacks.
	disk, screen *queue

	findings  []model.Finding
	windowEnd time.Time
	warnedCap bool
}

// Churn runs a load to its end, and cleans up. An error means that it could not start.
func Churn(stops Stops, target Cluster, config *Config) (*result.Result, error) {
	c := &churn{session: &session{config: config, cluster: target, stops: stops}, writes: writeErrors{terminal: config.Terminal}}
	err := c.openOutputs()
	defer c.closeMetrics()
	if err == nil {
		var r *result.Result
		if r, err = c.run(); err == nil {
			return r, nil
		}
	}
	if stops.Interrupt.Err() != nil && c.store != nil {
		return c.endUnbegun(), nil
	}
	c.discardOutputs()
	return nil, c.giveUp(err)
}

func (c *churn) openOutputs() error {
	var err error
	if c.store, err = result.Create(c.config.Dir, result.AnomaliesFile, result.WindowsFile, result.LatencyFile); err != nil {
		return err
	}
	if path := c.config.Record; path != "" {
		if c.recorder, err = watch.NewRecorder(path); err != nil {
			return fmt.Errorf("cannot record: %w; pass another --record", err)
		}
	}
	if address := c.config.MetricsAddr; address != "" {
		if c.metrics, err = metrics.Listen(address, c.config.Load.QPS, c.config.Simulated); err != nil {
			return err
		}
		c.config.Notes = append(c.config.Notes, "metrics are at http://"+c.metrics.Address()+"/metrics")
	}
	return nil
}

func (c *churn) closeMetrics() {
	if c.metrics != nil {
		_ = c.metrics.Close() // Nothing is lost with it.
	}
}

func (c *churn) discardRecording() {
	if c.recorder != nil {
		_ = errors.Join(c.recorder.Close(), os.Remove(c.config.Record)) // It is empty.
	}
}

func (c *churn) discardOutputs() {
	c.discardRecording()
	if c.store != nil {
		c.store.Discard()
	}
}

// endUnbegun ends a run that was interrupted before its load.
func (c *churn) endUnbegun() *result.Result {
	c.discardRecording()
	summary := c.blankSummary(&c.config.Load, "")
	r := c.save(&summary, nil)
	if _, mishap := c.sweep(); mishap != "" {
		summary.Mishaps = append(summary.Mishaps, mishap)
		r = c.save(&summary, nil)
	}
	return r
}

func (c *churn) run() (*result.Result, error) {
	if err := c.prepare(); err != nil {
		return nil, err
	}
	load := c.config.Load
	load.MaxInFlight, c.capSource = c.maxInFlight(capShare)
	if load.Rounds > 0 && c.config.Load.MaxInFlight == 0 {
		load.MaxInFlight = min(load.MaxInFlight, checkCapPerNode*max(len(c.preflight.Environment.Nodes), 1))
	}
	if err := c.begin(describeLoad(&load, len(c.preflight.Scenarios)), load.MaxInFlight); err != nil {
		return nil, err
	}
	if load.Scenarios = c.preflight.Scenarios; load.Rounds > 0 {
		slices.SortStableFunc(load.Scenarios, slowestFirst)
	} else if n := len(c.preflight.Skipped); n > 0 {
		c.config.Terminal.Note(fmt.Sprintf("%d scenarios cannot run here and are left out of the mix; the report says why", n))
	}

	checker, stopSampling := c.startNodeChecks()
	c.loop, c.disk, c.screen = c.newLoop(load, c), newQueue(), newQueue()
	var sink stats.MetricsSink
	if c.metrics != nil {
		sink = c.metrics
	}
	err := c.loop.run(sink)
	stopSampling()
	if err == nil {
		c.loop.now = time.Now()
		c.endWindow()
	}
	c.disk.close()
	c.screen.close()
	if err != nil {
		return nil, err
	}
	return c.finish(checker), nil
}

// startNodeChecks returns a nil checker where there is nothing to check.
func (c *churn) startNodeChecks() (*leak.Checker, func()) {
	nodes := c.preflight.Environment.Nodes
	if !c.config.NodeChecks || len(nodes) == 0 {
		return nil, func() {}
	}
	checker := leak.Baseline(c.stops.Interrupt, c.cluster, namesOf(nodes))
	ctx, cancel := context.WithCancel(c.stops.Interrupt)
	var sampling sync.WaitGroup
	sampling.Go(func() { checker.Sample(ctx) })
	return checker, func() {
		cancel()
		sampling.Wait()
	}
}

func (c *churn) finish(checker *leak.Checker) *result.Result {
	if c.recorder != nil {
		c.writes.note(c.recorder.Close())
	}
	c.config.Terminal.Status("cleaning up")
	summary := c.loop.summarise(c.capSource)()
	findings := judgeDrift(summary, c.loop.tally, c.config.DriftAfter)

	// A signal during the clean-up must still find results on the disk at once.
	saved := make(chan struct{})
	early := c.loop.summarise(c.capSource)
	stopSaving := context.AfterFunc(c.stops.Interrupt, func() {
		defer close(saved)
		interrupted := early()
		interrupted.Interrupted = true
		c.save(interrupted, c.findings)
	})
	swept, mishap := c.sweep()
	if checker != nil && c.stops.Interrupt.Err() == nil && !c.loop.cutOff {
		c.config.Terminal.Status("checking the nodes")
		findings = append(findings, judgeLeaks(summary, checker.Finish(c.stops.Interrupt))...)
	}
	if !stopSaving() {
		<-saved
	}

	c.loop.reconcile(&summary.Pods, swept)
	if mishap != "" {
		summary.Mishaps = append(summary.Mishaps, mishap)
	}
	c.writes.note(c.store.AddFindings(findings))
	summary.Interrupted = c.stops.Interrupt.Err() != nil
	summary.Finished, summary.EndedAt = !summary.Interrupted, time.Now().UTC()
	return c.save(summary, append(c.findings, findings...))
}
