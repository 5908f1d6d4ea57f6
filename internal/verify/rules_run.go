package verify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"podchurn/internal/facts"
	"podchurn/internal/model"
	"podchurn/internal/stats"
)

var _ = register(runRules, Rule{
	Name:     "latency-drift",
	Reports:  []string{"kata-containers/runtime#2719"},
	Expected: "Under a steady load, pods start and terminate as quickly at the end as at the beginning.",
	Summary:  "Start or terminate latency, a stage of the start, or an action of --wear, climbed through the run, beyond noise.",
	Cause:    "Something builds up on the node with each pod: shims, mounts, cgroups or memory.",
	Needs:    "a run as long as --drift-after and as 32 waves, with no ramp, enough samples, and --max-in-flight seldom reached",
	Unit:     "comparisons",
	start:    latencyDrift,
})

func latencyDrift(run *facts.Run) checks {
	// maxCapped is the share of creates that may have been skipped at the in-flight limit.
	const maxCapped = 0.05
	var began, loadEnded time.Time
	var slots, capped int
	trends := stats.Trends{}
	return checks{
		observe: func(o *model.Observation) []model.Finding {
			switch o.Kind {
			case model.Began, model.LoadBegan:
				began = o.At
			case model.LoadEnded:
				loadEnded = o.At
			case model.CreateSent:
				slots++
			case model.SlotMissed:
				slots++
				if o.Hold == model.HeldByInFlightLimit || o.Hold == model.HeldByScheduler {
					capped++
				}
			default:
			}
			return nil
		},
		measured: func(latency model.Latency, p *facts.Pod, took time.Duration) {
			switch {
			case run.Config.DriftAfter == 0 || p.Node == "" || p.Plan.Variant != "":
			case latency == model.StartLatency || latency == model.TerminateLatency || latency.IsOfWear():
				trends.Add(p.Node, latency, run.Now.Sub(began), took)
			case latency.IsStage():
				trends.Add("", latency, run.Now.Sub(began), took)
			}
		},
		conclude: func(tables *Tables) (results []model.Finding) {
			// A load that ends by its count ends a slot early. At the in-flight limit, latency measures the queue.
			length := loadEnded.Sub(began)
			if length < time.Duration(run.Config.DriftAfter)*99/100 || float64(capped) > maxCapped*float64(slots) {
				return nil
			}
			// A growing backlog of Events looks like a sandbox stage that is getting slower.
			tables.Drift = slices.DeleteFunc(trends.Drifts(length), func(d stats.Drift) bool {
				return d.Latency.IsTimedByEvents() && run.Stages.IsDistorted()
			})
			for _, d := range tables.Drift {
				results = append(results, model.Finding{Node: d.Node, Detail: textIf(d.Rose, describeDrift(d, tables.Drift))})
			}
			return results
		},
	}
}

func describeDrift(d stats.Drift, all []stats.Drift) string {
	text := fmt.Sprintf("the median %s latency rose from %.2fs early in the run to %.2fs at its end, on %s",
		d.Latency, d.EarlyMs/1000, d.LateMs/1000, cmp.Or(d.Node, "all nodes together"))
	if stage, ok := stats.MostSlowedStage(all); ok && d.Latency == model.StartLatency && d.Node == "" {
		text += "; the stage that grew most is " + string(stage.Latency)
	}
	return text
}
