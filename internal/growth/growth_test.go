package growth

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

const (
	mib      = 1 << 20
	interval = 10 * time.Second
	shim     = model.Component(model.Shim)
)

// curve gives a gauge's value at each sample. It is called in order of time.
type curve func(seconds float64) float64

func plus(a, b curve) curve { return func(seconds float64) float64 { return a(seconds) + b(seconds) } }

func line(perSecond float64) curve {
	return func(seconds float64) float64 { return perSecond * seconds }
}

// busy has descriptors or threads that come and go with the work.
func busy(random *rand.Rand, level float64) curve {
	return func(float64) float64 { return level + math.Floor(random.ExpFloat64()*6) }
}

// collected is a heap that doubles between two collections.
func collected(random *rand.Rand, live float64) curve {
	period := 20 + 100*random.Float64()
	return func(seconds float64) float64 { return live * (1 + math.Mod(seconds, period)/period) }
}

// wandering has no trend, but each value is close to the one before.
func wandering(random *rand.Rand, level float64) curve {
	offset := 0.0
	return func(float64) float64 {
		offset = 0.97*offset + random.NormFloat64()*0.04*level
		return level + offset
	}
}

// filling is a cache that fills ever more slowly.
func filling(size, halfLife float64) curve {
	return func(seconds float64) float64 { return size * (1 - math.Exp2(-seconds/halfLife)) }
}

// filled is a cache that fills at a steady rate, and is then full.
func filled(size, at float64) curve {
	return func(seconds float64) float64 { return size * min(seconds/at, 1) }
}

func stepped(size, at float64) curve {
	return func(seconds float64) float64 { return size * min(math.Floor(seconds/at), 1) }
}

// steadyNode has the gauges of 10 sandboxes and a runtime, none of which leaks in a run of that length.
func steadyNode(random *rand.Rand, length time.Duration) map[Key]curve {
	early := func(share float64) float64 { return (0.05 + random.Float64()*(share-0.05)) * length.Seconds() }
	curves := map[Key]curve{}
	add := func(pod types.UID, component model.Component, memory curve) {
		key := func(gauge model.Gauge) Key { return Key{Node: "node", Pod: pod, Component: component, Gauge: gauge} }
		curves[key(model.Descriptors)] = plus(busy(random, 30), stepped(40*random.Float64(), early(1)))
		curves[key(model.Threads)] = plus(busy(random, 10), filling(30*random.Float64(), early(0.3)))
		curves[key(model.Memory)] = memory
	}
	for i := range 10 {
		pod := types.UID(fmt.Sprint("pod-", i))
		add(pod, shim, collected(random, 20*mib))
		add(pod, model.Component(model.Hypervisor), plus(wandering(random, 200*mib), filling(500*mib, early(0.3))))
		add(pod, model.Component(model.Virtiofsd), plus(wandering(random, 5*mib), filled(200*mib, early(0.7))))
	}
	add("", model.RuntimeComponent, plus(wandering(random, 150*mib), collected(random, 50*mib)))
	return curves
}

// follow samples the curves, with five execs a second in each pod.
func follow(curves map[Key]curve, length time.Duration, sandboxes curve) *Tracker {
	tracker := NewTracker()
	keys := sortedKeys(curves)
	for at := interval; at <= length; at += interval {
		for range 5 * int(interval.Seconds()) {
			tracker.Count("node", "pod-0", "exec")
		}
		sample := &model.UsageSample{Node: "node", Sandboxes: int(sandboxes(at.Seconds()))}
		for _, key := range keys {
			sample.Usages = append(sample.Usages, model.Usage{
				Component: key.Component,
				Pod:       key.Pod,
				Values:    map[model.Gauge]int64{key.Gauge: int64(curves[key](at.Seconds()))},
				Limits:    map[model.Gauge]int64{model.Descriptors: 8192},
			})
		}
		tracker.Add(at.Seconds(), sample)
	}
	return tracker
}

func sortedKeys(curves map[Key]curve) []Key { return slices.SortedFunc(maps.Keys(curves), compareKeys) }

func twenty(float64) float64 { return 20 }

func grown(tracker *Tracker) []Result {
	return slices.DeleteFunc(tracker.Results(), func(r Result) bool { return !r.Grew })
}

func TestSteadyHistoriesRarelyFire(t *testing.T) {
	fired := 0
	for seed := range uint64(200) {
		length := []time.Duration{6 * time.Minute, 10 * time.Minute, 15 * time.Minute, 40 * time.Minute}[seed%4]
		curves := steadyNode(rand.New(rand.NewPCG(seed, 0)), length)
		if results := grown(follow(curves, length, twenty)); len(results) > 0 {
			fired++
			t.Logf("seed %d, over %s: %s", seed, length, results[0].Describe())
		}
	}
	if fired > 2 {
		t.Errorf("%d of 200 steady histories fired", fired)
	}
}

func TestPlantedGrowthIsFoundInTenMinutes(t *testing.T) {
	const length = 10 * time.Minute
	for gauge, slope := range map[model.Gauge]float64{model.Descriptors: 1, model.Threads: 1, model.Memory: mib} {
		for seed := range uint64(10) {
			random := rand.New(rand.NewPCG(seed, 1))
			curves := steadyNode(random, length)
			planted := Key{Node: "node", Pod: "pod-0", Component: shim, Gauge: gauge}
			noise := busy(random, 30)
			if gauge == model.Memory {
				noise = collected(random, 20*mib)
			}
			curves[planted] = plus(noise, line(slope))
			results := grown(follow(curves, length, twenty))
			if len(results) != 1 || results[0].Key != planted || math.Abs(results[0].Slope/slope-1) > 0.1 {
				t.Errorf("%s, seed %d: it found %d: %+v", gauge, seed, len(results), results)
			}
		}
	}
}

var descriptorsOfShim = Key{Node: "node", Pod: "pod-0", Component: shim, Gauge: model.Descriptors}

func TestFindingGivesTheSlopeAndTheTimeLeft(t *testing.T) {
	results := grown(follow(map[Key]curve{descriptorsOfShim: line(5)}, 10*time.Minute, twenty))
	const want = "the shim gains 1.00 file descriptors an exec (1.00 to 1.00), and reaches its limit in 18 minutes"
	if len(results) != 1 || !strings.HasPrefix(results[0].Describe(), want) {
		t.Errorf("%+v", results)
	}
}

func TestLeakThatHasReachedItsLimitIsStillOne(t *testing.T) {
	results := grown(follow(map[Key]curve{descriptorsOfShim: filled(8192, 1200)}, 24*time.Hour, twenty))
	if len(results) != 1 || !strings.Contains(results[0].Describe(), "has reached its limit") {
		t.Errorf("%+v", results)
	}
}

func TestDaemonThatGrowsWithItsSandboxesIsNotJudged(t *testing.T) {
	curves := map[Key]curve{{Node: "node", Component: model.RuntimeComponent, Gauge: model.Descriptors}: line(1)}
	if r := follow(curves, 10*time.Minute, line(0.1)).Results()[0]; r.Grew || !r.FollowsSandboxes {
		t.Errorf("on a node that fills: %+v", r)
	}
	if r := follow(curves, 10*time.Minute, twenty).Results()[0]; !r.Grew {
		t.Errorf("on a steady node: %+v", r)
	}
}

func TestRestartOfAProcessDoesNotHideItsLeak(t *testing.T) {
	tracker := NewTracker()
	for i := range int64(70) {
		usage := model.Usage{Component: model.KubeletComponent, PID: int(i/60) + 1, Values: map[model.Gauge]int64{model.Descriptors: i % 60 * 10}}
		tracker.Add(float64(i*10), &model.UsageSample{Node: "node", Usages: []model.Usage{usage}})
	}
	if results := grown(tracker); len(results) != 1 || results[0].Slope != 1 {
		t.Errorf("%+v", results)
	}
}

func TestSeriesStaysSmallOverAWeek(t *testing.T) {
	var series Series
	for at := time.Duration(0); at < 7*24*time.Hour; at += interval {
		series.Add(at.Seconds(), at.Seconds()/100)
	}
	if fit, _ := series.Fit(); len(series.Points()) > maxPoints || math.Abs(fit.Slope-0.01) > 1e-9 {
		t.Errorf("%d points, with the fit %+v", len(series.Points()), fit)
	}
}
