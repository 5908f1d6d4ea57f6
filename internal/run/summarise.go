package run

import (
	"cmp"
	"slices"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
	"podchurn/internal/workload"
)

// blankSummary is all that is known of a run before its load. The preflight may be unknown too.
func (s *session) blankSummary(load *workload.Config, capSource model.CapSource) result.Summary {
	c := s.config
	summary := result.Summary{
		SchemaVersion: result.SchemaVersion, Kind: c.Kind, Simulated: c.Simulated, Sandbox: model.UnknownSandbox,
		RunID: c.Plan.RunID, Seed: load.Seed, Shard: c.Plan.Shard, StartedAt: time.Now().UTC(), Counts: stats.NewCounts(),
		Interrupted: s.stops.Interrupt.Err() != nil,
		Settings: model.Settings{
			Command: c.Command, Duration: model.Duration(load.Duration), Count: load.Count, Workers: load.Workers,
			MaxInFlight: load.MaxInFlight, CapSource: capSource, Image: c.Plan.Pods.Image,
			StartTimeout: model.Duration(c.Plan.StartTimeout), DeleteTimeout: model.Duration(c.DeleteTimeout),
			Window: model.Duration(c.Window), MinRate: c.MinRate, Allow: c.Allow,
		},
		Environment: model.Environment{Podchurn: c.Version},
	}
	if load.Rounds == 0 {
		summary.Rate.Requested = load.QPS
	}
	if load.DeleteAfter != nil {
		summary.Settings.DeleteAfter = load.DeleteAfter.String()
	}
	total := 0.0
	for _, kind := range load.Scenarios {
		total += kind.Weight
	}
	for _, kind := range load.Scenarios {
		summary.Settings.Mix = append(summary.Settings.Mix, model.Share{Scenario: kind.Name, Share: kind.Weight / total})
	}
	if preflight := s.preflight; preflight != nil {
		summary.Sandbox, summary.Environment, summary.SkippedScenarios = preflight.Sandbox, preflight.Environment, preflight.Skipped
		summary.Notes = slices.Clone(preflight.Notes)
	}
	return summary
}

// summarise takes the loop's state now. The slow part is in the function that it returns.
func (l *loop) summarise(capSource model.CapSource) func() *result.Summary {
	summary := l.blankSummary(&l.load, capSource)
	summary.StartedAt, summary.EndedAt = l.start.UTC(), l.now.UTC()
	summary.Mishaps, summary.Thresholds = slices.Clone(l.mishaps), l.tally.Thresholds()
	summary.Rate = l.rate()
	counts := l.tally.Snapshot()
	return func() *result.Summary {
		summary.Counts = counts()
		return &summary
	}
}

func (l *loop) rate() stats.Throughput {
	pods := l.tally.Pods()
	rate := stats.Throughput{LoadSeconds: cmp.Or(l.loadEnd, l.now).Sub(l.start).Seconds()}
	if l.load.Rounds == 0 {
		rate.Requested = l.load.QPS
		// Each slot stands for the interval that follows it.
		rate.LoadSeconds = max(rate.LoadSeconds, float64(pods.Slots)/l.load.QPS)
	}
	if rate.LoadSeconds > 0 {
		rate.Achieved = float64(pods.Created) / rate.LoadSeconds
	}
	if from, to := l.capFilled, cmp.Or(l.capEased, l.mark()); !from.at.IsZero() && to.at.After(from.at) {
		rate.Cluster = float64(to.removed-from.removed) / to.at.Sub(from.at).Seconds()
	}
	return rate
}

// reconcile brings the account of pods in line with what the sweep found. Pods that the loop
// never saw come of creates that seemed to fail, or that an abort left unanswered.
func (l *loop) reconcile(pods *stats.Pods, swept model.Swept) {
	pods.CreateFailed = max(pods.Slots-pods.HeldBack-pods.Created, 0)
	if !swept.Listed {
		return
	}
	for _, name := range swept.Found {
		if !l.driver.Knows(name) {
			pods.Created++
			pods.CreateFailed = max(pods.CreateFailed-1, 0)
		}
	}
	pods.Leftover = len(swept.Left) - swept.Canaries
	pods.Removed = pods.Created - pods.Leftover
}
