package stats

import "testing"

func TestALongRunKeepsAnEvenSampleOfItsWavesAndTheSlowest(t *testing.T) {
	var waves Waves
	for number := 1; number <= 5000; number++ {
		waves.record(Wave{Number: number, Drained: number != 1234, Started: Latency{MaxMs: float64(oneIf(number == 1234))}})
	}
	if len(waves.Each) != 625 || waves.Each[624].Number != 4993 || waves.Count != 5000 || waves.Undrained != 1 || waves.Slowest.Number != 1234 {
		t.Errorf("%d are kept, of %d; the slowest is %d", len(waves.Each), waves.Count, waves.Slowest.Number)
	}
}
