package result

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

// whyNotShardsOfOneRun says why two summaries are not shards of one run, or returns "".
func whyNotShardsOfOneRun(a, b *Summary) string {
	switch {
	case a.RunID != b.RunID:
		return fmt.Sprintf("they belong to the runs %s and %s; to compare two runs, use podchurn compare", a.RunID, b.RunID)
	case a.Shard == nil || b.Shard == nil:
		return "only the folders of a run made with --shard can be merged"
	case a.Shard.Of != b.Shard.Of:
		return fmt.Sprintf("one is of %d shards and the other of %d", a.Shard.Of, b.Shard.Of)
	case a.Shard.Index == b.Shard.Index:
		return fmt.Sprintf("both are shard %d", a.Shard.Index)
	case a.Simulated != b.Simulated:
		return "one is simulated and the other is not"
	}
	if names := differingSettings(a, b); len(names) > 0 {
		return "they differ in their " + strings.Join(names, ", ") + "; give every shard the same flags"
	}
	return ""
}

func differingSettings(a, b *Summary) []string {
	var names []string
	expect := func(name string, isSame bool) {
		if !isSame {
			names = append(names, name)
		}
	}
	x, y := &a.Settings, &b.Settings
	// Without --max-in-flight, the limit follows the free capacity that each shard found. A flag above that capacity is not recorded.
	hasLimitFlag := x.LimitSource == model.LimitFromFlag || y.LimitSource == model.LimitFromFlag
	isSameThreshold := func(x, y stats.ThresholdResult) bool { return x.Threshold == y.Threshold }

	expect("rate or shape", haveSameShape(a, b))
	expect("duration", x.Duration == y.Duration)
	expect("count", withinOne(x.Count, y.Count) && (x.Count == 0) == (y.Count == 0))
	expect("--max-in-flight", !hasLimitFlag || withinOne(x.MaxInFlight, y.MaxInFlight))
	expect("deletes", x.DeleteAfter == y.DeleteAfter && ptr.Equal(x.Keep, y.Keep))
	expect("mix", slices.Equal(x.Mix, y.Mix))
	expect("image", x.Image == y.Image)
	expect("RuntimeClasses", slices.Equal(a.Environment.ClassNames(), b.Environment.ClassNames()))
	expect("faults", maps.Equal(x.Chaos, y.Chaos) && maps.Equal(x.ChaosStages, y.ChaosStages))
	expect("wear", maps.Equal(x.Wear, y.Wear) && x.BackgroundLoad == y.BackgroundLoad)
	expect("window", x.Window == y.Window)
	expect("minimum rate", x.MinRate == y.MinRate)
	expect("allowances", maps.Equal(x.Allow, y.Allow))
	expect("--known", reflect.DeepEqual(x.Known, y.Known))
	expect("thresholds", slices.EqualFunc(a.Thresholds, b.Thresholds, isSameThreshold))
	return names
}

// withinOne allows for rounding when an integer is split between shards.
func withinOne(a, b int) bool { return max(a-b, b-a) <= 1 }

func haveSameShape(a, b *Summary) bool {
	x, y := a.Settings.Shape, b.Settings.Shape
	isShared := withinOne(x.Burst, y.Burst) && withinOne(x.Background, y.Background)
	isSameRate := a.Rate.Requested == b.Rate.Requested || x.Burst != y.Burst
	x.Burst, x.Background = y.Burst, y.Background
	return isShared && isSameRate && x == y
}

// Shards never start at quite the same time. These are shares of the time from the first start to the last end.
const (
	// Below minOverlap, the sum of the shards' rates was not the run's load.
	minOverlap = 0.5
	// Below fullOverlap, a note says for how long it was.
	fullOverlap = 0.95
)

// loadSpan is when a shard loaded the cluster. A lone wave is sent at once, and is a load until it has gone.
func (s *Summary) loadSpan() (from, to time.Time) {
	from = s.StartedAt.Add(model.Seconds(s.Rate.FillSeconds))
	if shape := s.Settings.Shape; shape.Burst > 0 && shape.BurstEvery == 0 && shape.QPS == 0 {
		return from, s.EndedAt
	}
	return from, from.Add(model.Seconds(s.Rate.LoadSeconds))
}

// checkOverlap corrects the sum of shards that did not run together.
func (s *Summary) checkOverlap(shards []*Result) {
	var starts, ends []time.Time
	for _, shard := range shards {
		from, to := shard.Summary.loadSpan()
		starts = append(starts, from)
		ends = append(ends, to)
	}
	slices.SortFunc(starts, time.Time.Compare)
	slices.SortFunc(ends, time.Time.Compare)
	last := len(shards) - 1
	whole := ends[last].Sub(starts[0]).Seconds()
	together := max(ends[0].Sub(starts[last]).Seconds(), 0)
	if together >= fullOverlap*whole {
		return
	}
	overlap := fmt.Sprintf("the shards ran together for %ss of %ss", Number(together), Number(whole))
	if together >= minOverlap*whole {
		s.Notes = append(s.Notes, overlap+", and the rates hold for that time")
		return
	}
	message := overlap + ", so the cluster did not get the load that was asked for"
	if s.Finished {
		message += "; start them at the same time"
	}
	s.RunErrors = append(s.RunErrors, message)
	s.Rate.LoadSeconds = whole
	s.Rate.Achieved = float64(s.Pods.Churned()) / whole
	s.Rate.Started = float64(s.Pods.Ran) / whole
	s.Rate.Cluster = 0
}
