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

// describeShortfall says how the run fell below --min-rate, or returns "". The waves, each step of a ramp and the
// stream are checked separately, so that one cannot make up for another.
func describeShortfall(s *result.Summary) string {
	pods := &s.Pods
	waves := &s.Waves
	isShort := func(sent, slots int) bool { return float64(sent) < s.Settings.MinRate*float64(slots) }
	shortStep := slices.IndexFunc(s.Ramp, func(step stats.RampStep) bool {
		return step.HeldBack > 1 && isShort(step.Slots-step.HeldBack, step.Slots)
	})
	sent := pods.Churned() - waves.Created
	slots := pods.Slots - pods.Background - waves.Slots
	switch {
	case s.RunKind() != model.Churn || pods.Created >= pods.Slots:
	case s.Settings.Shape.IsEven():
		if s.Rate.Achieved < s.Settings.MinRate*s.Rate.Requested {
			return fmt.Sprintf("the run reached %s of the %s pods/s asked for", result.Number(s.Rate.Achieved), result.Number(s.Rate.Requested))
		}
	case isShort(waves.Created, waves.Slots):
		return fmt.Sprintf("the waves had %d of the %d pods asked for", waves.Created, waves.Slots)
	case shortStep >= 0:
		return fmt.Sprintf("the ramp lost its rate at about %s pods/s", result.Number(s.Ramp[shortStep].QPS))
	case isShort(sent, slots):
		return fmt.Sprintf("the stream had %d of the %d pods asked for", sent, slots)
	}
	return ""
}

func shortfall(s *result.Summary) []string {
	reached := describeShortfall(s)
	if reached == "" {
		return nil
	}
	if s.API.Errors["create"][model.NamespaceTerminating] > 0 {
		return []string{"the namespace was being deleted, so no more pods could be created"}
	}
	cause, throughput := describeLimit(s)
	reason := reached + "; " + cause + suggestLoad(s, throughput)
	if NodesWereSlow(s) {
		reason += Bottleneck(s).Clause()
	}
	return []string{reason}
}

// describeLimit also returns the pods per second that got through, or zero where a lower rate would not help.
func describeLimit(s *result.Summary) (cause string, throughput float64) {
	limit := LimitedBy(s)
	overQuota := s.API.Errors["create"][model.OverQuota]
	maxInFlight := s.Settings.MaxInFlight
	started := result.Number(s.Rate.Started) + " pods/s"
	nodesWere := "the node was"
	pronoun := "it"
	if len(s.Nodes) > 1 {
		nodesWere = fmt.Sprintf("the %d nodes were", len(s.Nodes))
		pronoun = "they"
	}
	switch {
	case limit == result.LimitQuota && overQuota > s.HeldBackBy[model.HeldByInFlightLimit]:
		return fmt.Sprintf("the namespace's quota was the limit: it was full, and refused %d creates; free or raise it", overQuota), 0
	case limit == result.LimitAPI && s.Pods.CreateFailed > s.HeldBackBy[model.HeldByAPI]:
		return fmt.Sprintf("the API server was the limit: %d creates failed (last error: %s)", s.Pods.CreateFailed, s.API.LastError), 0
	case s.Settings.Shape.Burst > maxInFlight:
		const format = "--max-in-flight was the limit: a wave has %d pods, and only %d may be in flight; raise it, or lower --burst"
		return fmt.Sprintf(format, s.Settings.Shape.Burst, maxInFlight), 0
	case limit == result.LimitNode && NodesWereSlow(s):
		return fmt.Sprintf("%s the limit: %s really started %s", nodesWere, pronoun, started), s.Rate.Started
	case limit == result.LimitNode:
		return fmt.Sprintf("%s the limit: %s had no capacity for more pods, and started %s", nodesWere, pronoun, started), s.Rate.Started
	case limit == result.LimitQuota:
		const format = "the namespace's quota was the limit: %s started with the %d in flight that it allows"
		return fmt.Sprintf(format, started, maxInFlight), s.Rate.Started
	case limit == result.LimitInFlight && s.Settings.LimitSource == model.LimitFromVMs:
		const format = "the nodes' memory for VMs was the limit: %s started with the %d in flight that are safe; --limits can make VMs smaller"
		return fmt.Sprintf(format, started, maxInFlight), s.Rate.Started
	case limit == result.LimitInFlight:
		return fmt.Sprintf("--max-in-flight was the limit: %s started with %d in flight; raise it", started, maxInFlight), s.Rate.Started
	case limit == result.LimitScheduler:
		return "the scheduler was the limit: the pods spent most of their time waiting for a node", s.Rate.Started
	case limit == result.LimitGenerator:
		return "podchurn itself fell behind: give it more CPU, or use --shard", s.Rate.Achieved
	default:
		return "the API server was the limit: it answered too slowly for this number of --workers", s.Rate.Achieved
	}
}

// suggestLoad returns a clause with a rate that should be sustainable: a little under the measured throughput.
func suggestLoad(s *result.Summary, throughput float64) string {
	if throughput == 0 {
		return ""
	}
	const margin = 0.8
	shards := float64(cmp.Or(s.Shard, &model.Shard{Of: 1}).Of)
	qps := throughput * (margin * shards)
	rate := result.Number(floorToTwoDigits(qps))
	shape := s.Settings.Shape
	switch {
	case shape.Burst > 0:
		return "; try smaller waves, and a mean of at most " + rate + " pods/s"
	case shape.RampTo > shape.QPS && qps > shape.QPS*shards:
		return "; --ramp-to " + rate + " should hold"
	case shape.RampTo > 0:
		return "; --qps " + rate + " with no ramp should hold"
	case s.Settings.AutoRate != nil:
		return "; more got through while --qps auto searched, and --qps " + rate + " should hold"
	case couldUseAutoRate(s):
		return "; --qps " + rate + " should hold, or --qps auto finds a rate"
	default:
		return "; --qps " + rate + " should hold"
	}
}

func floorToTwoDigits(x float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(x))-1)
	return math.Floor(x/unit) * unit
}

// WouldGainByAutoRate reports whether the run missed a rate that --qps auto could have chosen instead.
func WouldGainByAutoRate(s *result.Summary) bool {
	if !couldUseAutoRate(s) || describeShortfall(s) == "" {
		return false
	}
	_, throughput := describeLimit(s)
	return throughput > 0
}

func couldUseAutoRate(s *result.Summary) bool {
	shape := s.Settings.Shape
	isOneStream := shape.Burst == 0 && shape.RampTo == 0 && s.Shard == nil
	return isOneStream && s.Settings.AutoRate == nil
}
