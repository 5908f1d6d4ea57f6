package workload

import (
	"math"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"podchurn/internal/model"
)

func slotsOf(pacer Pacer) (slots []Slot, end time.Duration) {
	for {
		slot, ok := pacer.Next()
		if !ok {
			return slots, slot.Due
		}
		slots = append(slots, slot)
	}
}

func TestRampFollowsItsLine(t *testing.T) {
	for _, shape := range []model.Shape{{QPS: 1, RampTo: 9}, {QPS: 9, RampTo: 1}, {QPS: 5, RampTo: 5}} {
		slots, end := slotsOf(Shaped(shape, 100*time.Second, nil))
		if len(slots) != 500 || end != 100*time.Second {
			t.Errorf("%s: %d slots in %s", shape, len(slots), end)
		}
		for i, slot := range slots {
			if at := slot.Due.Seconds(); math.Abs(shape.QPS*at+(shape.RampTo-shape.QPS)*at*at/200-float64(i)) > 1e-6 {
				t.Fatalf("%s: slot %d is due at %s", shape, i, slot.Due)
			}
		}
	}
}

func TestPoissonGapsAreExponential(t *testing.T) {
	slots, _ := slotsOf(Shaped(model.Shape{QPS: 10, Arrivals: model.Poisson}, time.Hour, seeded(1)))
	gaps, long := make([]float64, len(slots)-1), 0.0
	for i := range gaps {
		if gaps[i] = (slots[i+1].Due - slots[i].Due).Seconds(); gaps[i] > 0.2 {
			long++
		}
	}
	mean, deviation := stat.MeanStdDev(gaps, nil)
	memory := stat.Correlation(gaps[1:], gaps[:len(gaps)-1], nil)
	if math.Abs(mean-0.1) > 0.002 || math.Abs(deviation-0.1) > 0.003 || math.Abs(long/float64(len(gaps))-math.Exp(-2)) > 0.006 || math.Abs(memory) > 0.02 {
		t.Errorf("mean %v, deviation %v, %v long ones, correlation %v", mean, deviation, long, memory)
	}
}

func TestWavesAreDueAtOnce(t *testing.T) {
	const every = model.Duration(25 * time.Second)
	for _, test := range []struct {
		shape         model.Shape
		length        time.Duration
		waves, stream int
		rate          float64
	}{
		{shape: model.Shape{Burst: 20, BurstEvery: every}, length: time.Minute, waves: 3, rate: 1},
		{shape: model.Shape{Burst: 20, BurstEvery: every}, length: 50 * time.Second, waves: 2, rate: 0.8},
		{shape: model.Shape{Burst: 20, BurstEvery: every, QPS: 2}, length: time.Minute, waves: 3, stream: 120, rate: 3},
		{shape: model.Shape{Burst: 20}, waves: 1},
	} {
		pacer, byWave, last := Shaped(test.shape, test.length, nil), map[int]int{0: 0}, time.Duration(0)
		slots, end := slotsOf(pacer)
		for _, slot := range slots {
			if byWave[slot.Wave]++; slot.Due < last || slot.Wave > 0 && slot.Due != time.Duration(slot.Wave-1)*25*time.Second {
				t.Fatalf("%s: %+v follows %s", test.shape, slot, last)
			}
			last = slot.Due
		}
		if len(byWave) != 1+test.waves || byWave[0] != test.stream || byWave[test.waves] != 20 || end != test.length || pacer.Rate() != test.rate {
			t.Errorf("%s: %v in %s, at %v", test.shape, byWave, end, pacer.Rate())
		}
	}
}

func TestWaveWaitsForWorkersAndLeavesTheStreamItsSlots(t *testing.T) {
	shape := model.Shape{QPS: 1, Burst: 10, BurstEvery: model.Duration(10 * time.Second)}
	d, pools, missed := drive(Load{Pacer: Shaped(shape, 0, nil), Shape: shape, Workers: 3, MaxInFlight: 100})
	byWave := map[int]int{}
	// The API server answers once a second.
	for second := range 5 {
		now := start.Add(time.Duration(second) * time.Second)
		for d.Advance(now); len(pools.creates) > 0; {
			job := <-pools.creates
			byWave[job.request.Plan.Wave]++
			d.Reached(model.Created, &model.PodState{Name: job.request.Name}, now)
		}
	}
	if byWave[1] != 10 || byWave[0] != 5 || len(missed) > 0 {
		t.Errorf("sent %v, missed %v", byWave, missed)
	}
}

func TestWaveThatIsNotSentBeforeTheNextIsHeldBack(t *testing.T) {
	shape := model.Shape{Burst: 10, BurstEvery: model.Duration(time.Minute)}
	d, _, missed := drive(Load{Pacer: Shaped(shape, time.Minute, nil), Shape: shape, Workers: 3, MaxInFlight: 100})
	if d.Advance(start); len(missed) > 0 || !d.Loading() {
		t.Fatalf("missed: %v", missed)
	}
	if d.Advance(start.Add(61 * time.Second)); missed[model.HeldByAPI] != 7 || d.Loading() {
		t.Errorf("missed: %v", missed)
	}
}
