package verdict

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// LimitedBy names what kept slots from being used. A slow node fills the cap, leaves pods unbound, and can
// starve an API server beside it, so what the pods waited for counts before where the slots were lost.
func LimitedBy(s *result.Summary) result.Limit {
	full := cmp.Or(map[model.CapSource]result.Limit{model.CapFromNodes: result.LimitNode, model.CapFromQuota: result.LimitQuota}[s.Settings.CapSource], result.LimitCap)
	held, overQuota, w := s.HeldBackBy, s.API.Errors["create"][model.OverQuota], s.Waits
	capped := held[model.HeldByCap] + held[model.HeldByScheduler]
	switch refused := s.Pods.CreateFailed - overQuota; {
	case overQuota > max(refused, s.Pods.HeldBack):
		return result.LimitQuota
	case refused > s.Pods.HeldBack:
		return result.LimitAPI
	case NodesWereSlow(s) || wereFull(s):
		return result.LimitNode
	case capped >= max(held[model.HeldByAPI], held[model.HeldByGenerator]) && w != model.Waits{}:
		return largest([]result.Limit{full, result.LimitScheduler, result.LimitAPI}, w.Own+w.Node+w.Room, w.Scheduler, w.API)
	}
	return largest([]result.Limit{full, result.LimitScheduler, result.LimitAPI, result.LimitGenerator}, held[model.HeldByCap], held[model.HeldByScheduler], held[model.HeldByAPI], held[model.HeldByGenerator])
}

func largest[N cmp.Ordered](limits []result.Limit, amounts ...N) result.Limit {
	return limits[slices.Index(amounts, slices.Max(amounts))]
}

// NodesWereSlow reports whether pods spent more time in the nodes' queues than on anything else.
func NodesWereSlow(s *result.Summary) bool {
	w := s.Waits
	return w.Node > max(w.API, w.Scheduler, w.Own)
}

func wereFull(s *result.Summary) bool {
	w := s.Waits
	return w.Room > max(w.API, w.Scheduler, w.Own)
}

// describeShortfall holds each part of a shaped load to the rate by itself, so that one cannot hide the loss of another.
func describeShortfall(s *result.Summary) string {
	pods, waves := &s.Pods, &s.Waves
	isShort := func(sent, slots int) bool { return float64(sent) < s.Settings.MinRate*float64(slots) }
	lostStep := slices.IndexFunc(s.Ramp, func(step stats.RampStep) bool {
		return step.HeldBack > 1 && isShort(step.Slots-step.HeldBack, step.Slots)
	})
	switch sent, slots := pods.Churned()-waves.Created, pods.Slots-pods.Background-waves.Slots; {
	case s.RunKind() != model.Churn || pods.Created >= pods.Slots:
	case s.Settings.Shape.IsEven():
		if s.Rate.Achieved < s.Settings.MinRate*s.Rate.Requested {
			return fmt.Sprintf("the run reached %s of the %s pods/s asked for", result.Number(s.Rate.Achieved), result.Number(s.Rate.Requested))
		}
	case isShort(waves.Created, waves.Slots):
		return fmt.Sprintf("the waves had %d of the %d pods asked for", waves.Created, waves.Slots)
	case lostStep >= 0:
		return fmt.Sprintf("the ramp lost its rate at about %s pods/s", result.Number(s.Ramp[lostStep].QPS))
	case isShort(sent, slots):
		return fmt.Sprintf("the stream had %d of the %d pods asked for", sent, slots)
	}
	return ""
}

func shortfall(s *result.Summary) []string {
	reached := describeShortfall(s)
	if reached == "" {
		return nil
	} else if s.API.Errors["create"][model.Terminating] > 0 {
		return []string{"the namespace was being deleted, so it took no more pods"}
	}
	cause, pace := describeLimit(s)
	return []string{reached + "; " + cause + suggestion(s, pace)}
}

// describeLimit also returns the pods a second that the limit let through, or zero where less load would not help.
func describeLimit(s *result.Summary) (cause string, pace float64) {
	started, capacity := result.Number(s.Rate.Started)+" pods/s", s.Settings.MaxInFlight
	nodes, they := "the node was", "it"
	if len(s.Nodes) > 1 {
		nodes, they = fmt.Sprintf("the %d nodes were", len(s.Nodes)), "they"
	}
	switch limit, overQuota := LimitedBy(s), s.API.Errors["create"][model.OverQuota]; {
	case limit == result.LimitQuota && overQuota > s.HeldBackBy[model.HeldByCap]:
		return fmt.Sprintf("the namespace's quota was the limit: it was full, and refused %d creates; free or raise it", overQuota), 0
	case limit == result.LimitAPI && s.Pods.CreateFailed > s.HeldBackBy[model.HeldByAPI]:
		return fmt.Sprintf("the API server was the limit: %d creates failed (last error: %s)", s.Pods.CreateFailed, s.API.LastError), 0
	case s.Settings.Shape.Burst > capacity:
		return fmt.Sprintf("the cap was the limit: a wave of %d does not fit in its %d; lower --burst, or raise --max-in-flight", s.Settings.Shape.Burst, capacity), 0
	case limit == result.LimitNode && NodesWereSlow(s):
		return fmt.Sprintf("%s the limit: %s really started %s", nodes, they, started), s.Rate.Started
	case limit == result.LimitNode:
		return fmt.Sprintf("%s the limit: %s had no more room, and started %s", nodes, they, started), s.Rate.Started
	case limit == result.LimitQuota:
		return fmt.Sprintf("the namespace's quota was the limit: %s started with the %d in flight that it allows", started, capacity), s.Rate.Started
	case limit == result.LimitCap:
		return fmt.Sprintf("the cap was the limit: %s started with %d in flight, which --max-in-flight raises", started, capacity), s.Rate.Started
	case limit == result.LimitScheduler:
		return "the scheduler was the limit: the pods spent most of their time waiting for a node", s.Rate.Started
	case limit == result.LimitGenerator:
		return "podchurn itself fell behind: give it more CPU, or use --shard", s.Rate.Achieved
	default:
		return "the API server was the limit: its answers were too slow for the --workers", s.Rate.Achieved
	}
}

// suggestion is a remark on the load that would hold, a little under the pace that was seen.
func suggestion(s *result.Summary, pace float64) string {
	const margin = 0.8
	shape, shards := s.Settings.Shape, cmp.Or(s.Shard, &model.Shard{Of: 1}).Of
	if pace == 0 {
		return ""
	}
	pace *= margin * float64(shards)
	unit := math.Pow(10, math.Floor(math.Log10(pace))-1)
	rate := result.Number(math.Floor(pace/unit) * unit)
	switch {
	case shape.Burst > 0:
		return "; try smaller waves, and a mean of at most " + rate + " pods/s"
	case shape.RampTo > shape.QPS && pace > shape.QPS*float64(shards):
		return "; --ramp-to " + rate + " should hold"
	case shape.RampTo > 0:
		return "; --qps " + rate + " with no ramp should hold"
	default:
		return "; --qps " + rate + " should hold"
	}
}
