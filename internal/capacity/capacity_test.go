package capacity

import (
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
	"podchurn/internal/stats"
)

func amounts(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func workedCase() result.Demand {
	node := room.Of(amounts("62", "240Gi"))
	node.Pods = 110
	return result.Demand{
		TargetQPS: 20, JobSeconds: 90, StartSeconds: 7, TeardownSeconds: 3, PerNodeQPS: 2, Allocatable: node, Headroom: 0.2, Spare: 1,
		PerPod: room.Requested(&corev1.Pod{Spec: corev1.PodSpec{
			Overhead:   amounts("250m", "320Mi"),
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts("1", "2Gi")}}},
		}}),
	}
}

func TestWorkedCase(t *testing.T) {
	if s := computeSizing(workedCase()); s.PodsInFlight != 2000 || s.PodsPerNode != 49 || s.BareNodes != 41 || s.BoundBy != room.CPU || s.NodesNeeded != 51 {
		t.Errorf("%+v", s)
	}
}

func TestWhatBinds(t *testing.T) {
	for bound, test := range map[room.Bound]struct {
		change func(*result.Demand)
		nodes  int
	}{
		result.BoundByStartRate: {change: func(d *result.Demand) { d.PerNodeQPS = 0.25 }, nodes: 80},
		room.Memory:             {change: func(d *result.Demand) { d.DaemonSets.Memory = 160 << 30 }, nodes: 59},
		room.MaxPods:            {change: func(d *result.Demand) { d.DaemonSets.Pods = 70 }, nodes: 50},
		result.BoundByDensity:   {change: func(d *result.Demand) { d.DensityLimit = 20 }, nodes: 100},
		"tdx.intel.com/keys": {nodes: 67, change: func(d *result.Demand) {
			d.PerPod.Other, d.Allocatable.Other = map[corev1.ResourceName]int64{"tdx.intel.com/keys": 1}, map[corev1.ResourceName]int64{"tdx.intel.com/keys": 30}
		}},
		result.BoundByQuota: {change: func(d *result.Demand) { d.QuotaRoom = 1999 }, nodes: 41},
	} {
		demand := workedCase()
		test.change(&demand)
		if s := computeSizing(demand); s.BoundBy != bound || s.BareNodes != test.nodes {
			t.Errorf("%d nodes, bound by %s; want %d, by %s", s.BareNodes, s.BoundBy, test.nodes, bound)
		}
	}
}

func TestWaveComesOnTopOfTheRate(t *testing.T) {
	d := workedCase()
	d.PerNodeQPS, d.TargetBurst, d.PerNodeBurst = 0.8, 500, 12.5
	if s := computeSizing(d); s.PodsInFlight != 2500 || s.NodesForRoom != 52 || s.NodesForRate != 25 || s.NodesForWave != 40 || s.BareNodes != 65 || s.BoundBy != result.BoundByWave {
		t.Errorf("%+v", s)
	}
}

// searchOf searches a node whose limit at each try is limit's. The idle step was the first.
func searchOf(limit func(try int) float64) result.MaxRate {
	tries := 1
	return searchRate(0.5, 50, func(phase result.Phase, qps float64) (result.SizeStep, bool) {
		tries++
		return result.SizeStep{QPS: qps, Sustained: qps <= limit(tries), LimitedBy: result.LimitNode, Phase: phase}, tries < 100
	}, func(string) {})
}

func TestAnswerThatDoesNotRepeatIsARange(t *testing.T) {
	rate := searchOf(func(try int) float64 { return map[bool]float64{true: 2.1, false: 1.15}[try <= 5] })
	if qps := *rate.MaxSustainedQPS; qps > 1.15 || qps < 1.15/precision || rate.UpToQPS != 2 || rate.Confirmed || !rate.Disturbed || rate.AtLeast {
		t.Errorf("%v: %+v", qps, rate)
	}
}

func TestNoTransientDisturbanceGivesAWrongAnswer(t *testing.T) {
	for from := 2; from < 14; from++ {
		for length := 1; length < 4; length++ {
			rate := searchOf(func(try int) float64 { return map[bool]float64{true: 1.3, false: 3}[try >= from && try < from+length] })
			if qps := *rate.MaxSustainedQPS; rate.Confirmed && qps < 3/precision/contradictionFactor || !rate.Confirmed && rate.UpToQPS == 0 {
				t.Errorf("disturbed for %d tries from try %d: %v, %+v", length, from, qps, rate)
			}
		}
	}
}

func TestNoiseAtTheLimitIsNoDisturbance(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		if rate := searchOf(func(int) float64 { return 2.9 + 0.2*random.Float64() }); rate.Disturbed || !rate.Confirmed {
			t.Fatalf("seed %d: %+v", seed, rate)
		}
	}
}

func TestBacklogIsAttributedToItsBottleneck(t *testing.T) {
	for want, test := range map[result.Limit]struct{ inScheduler, createMs float64 }{
		result.LimitNode: {}, result.LimitScheduler: {inScheduler: 1}, result.LimitAPI: {inScheduler: 1, createMs: 9000},
	} {
		m := measurement{Summary: &result.Summary{Counts: stats.NewCounts()}, IdleStart: 1, Job: 1}
		m.Summary.Latency[model.CreateLatency] = stats.Latency{P90Ms: test.createMs}
		for second := range 60 {
			wait := 0.2 * float64(second)
			m.Samples = append(m.Samples, &sample{At: float64(second), Schedule: test.inScheduler * wait, Start: 1 + wait, Life: 2.5 + wait})
		}
		if step := m.judge(); step.Sustained || step.LimitedBy != want || step.MeanTeardownMs != 500 {
			t.Errorf("%+v, want %s", step, want)
		}
	}
}

func TestStepWithManyExcusedPodsIsNotSustained(t *testing.T) {
	for excused, want := range map[int]bool{5: true, 60: false} {
		s := &result.Summary{Counts: stats.NewCounts()}
		s.Pods.Created = 100
		s.Coverage["unexpected-exit"] = map[string]model.Coverage{"kata": {Exposed: 100, Clean: 100 - excused, Excused: excused}}
		rate := measurement{Summary: s, IdleStart: 1, Job: 1}
		for second := range 100 {
			rate.Samples = append(rate.Samples, &sample{At: float64(second), Start: 1, Life: 2.5})
		}
		if step := rate.judge(); step.Sustained != want {
			t.Errorf("a rate with %d pods excused: %+v", excused, step)
		}
		wave := waveMeasurement{size: 100}
		if limit, reason := wave.findLimit(s, 100); (limit == "") != want {
			t.Errorf("a wave with %d pods excused: %s, %s", excused, limit, reason)
		}
	}
}
