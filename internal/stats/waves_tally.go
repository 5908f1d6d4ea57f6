package stats

import (
	"maps"
	"slices"
	"time"

	"podchurn/internal/model"
)

// openWave is a wave that may still have pods.
type openWave struct {
	Wave
	due    time.Time
	starts []time.Duration
	// notCreated counts the slots that were missed, or whose create failed.
	notCreated int
}

func (t *Tally) countWaveSlot(number int, isMissed bool) {
	if number == 0 {
		return
	}
	if t.waves[number] == nil {
		due := t.timing.loadStart.Add(t.shape.WaveDue(number))
		t.waves[number] = &openWave{Wave: Wave{Number: number, At: due.UTC()}, due: due}
	}
	w := t.waves[number]
	w.Slots++
	w.notCreated += oneIf(isMissed)
	t.closeIfDone(w)
}

func (t *Tally) countInWave(milestone model.Milestone, state *model.PodState) {
	w := t.waves[state.Plan.Wave]
	if w == nil {
		return
	}
	switch since := t.now.Sub(w.due); milestone {
	case model.CreateFailed:
		w.notCreated++
	case model.Created:
		w.Created++
		w.Kept += oneIf(state.Kept)
		w.SentMs = model.Millis(since)
	case model.Bound:
		w.BoundMs = model.Millis(since)
	case model.Started:
		if state.Kept && state.Ran {
			w.starts = append(w.starts, since)
		}
	case model.Gone:
		w.Removed++
		w.GoneMs = model.Millis(since)
	default:
	}
	t.closeIfDone(w)
}

func (t *Tally) closeIfDone(w *openWave) {
	if w.notCreated+w.Removed == t.shape.Burst {
		t.counts.Waves.record(t.summariseWave(w))
		delete(t.waves, w.Number)
	}
}

func (t *Tally) summariseWave(open *openWave) Wave {
	w := open.Wave
	h := NewHistogram()
	every := time.Duration(t.shape.BurstEvery)
	for _, took := range open.starts {
		_ = h.RecordValue(int64(min(max(took, 0), longestLatency))) // It is in range.
	}
	w.Started = latencyOf(h)
	w.Drained = w.Removed == w.Created && (every == 0 || w.GoneMs <= model.Millis(every))
	_ = w.summarise() // The histogram has only just been encoded.
	return w
}

func (t *Tally) addOpenWaves(counts *Counts) {
	for _, number := range slices.Sorted(maps.Keys(t.waves)) {
		counts.Waves.record(t.summariseWave(t.waves[number]))
	}
}
