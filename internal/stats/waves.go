package stats

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"podchurn/internal/model"
)

// maxWaves bounds Waves.Each.
const maxWaves = 1000

// Waves is the outcome of a load with --burst.
type Waves struct {
	Count int `json:"count"`
	// Slots and Created are those of all waves together.
	Slots   int `json:"slots"`
	Created int `json:"created"`
	// Undrained counts those that still had a pod when the next was due.
	Undrained int  `json:"undrained"`
	Slowest   Wave `json:"slowest"`
	// Each has every wave, or of a long run every second, fourth and so on.
	Each []Wave `json:"each"`
}

// Wave is one burst of creates. Its times count from when it was due.
type Wave struct {
	Number int       `json:"number"`
	At     time.Time `json:"at"`
	// SkewMs is how far apart the shards' parts of it began.
	SkewMs  float64 `json:"skewMs,omitempty"`
	Slots   int     `json:"slots"`
	Created int     `json:"created"`
	Removed int     `json:"removed"`
	Kept    int     `json:"kept"`
	// SentMs, BoundMs and GoneMs are the last create, binding and removal.
	SentMs  float64 `json:"sentMs"`
	BoundMs float64 `json:"boundMs"`
	GoneMs  float64 `json:"goneMs"`
	// Started has the kept pods. HalfMs and AllMs are nil where that many of them never started.
	Started Latency  `json:"started"`
	HalfMs  *float64 `json:"halfStartedMs"`
	AllMs   *float64 `json:"allStartedMs"`
	Drained bool     `json:"drained"`
}

func (w *Wave) summarise() error {
	h, err := w.Started.Decode()
	if w.HalfMs, w.AllMs = nil, nil; err != nil || w.Kept == 0 {
		return err
	}
	if half := int64(w.Kept+1) / 2; w.Started.Count >= half {
		w.HalfMs = new(Millis(h.ValueAtPercentile(100 * float64(half) / float64(w.Started.Count))))
	}
	if w.Started.Count >= int64(w.Kept) {
		w.AllMs = new(w.Started.MaxMs)
	}
	return nil
}

// slowness puts a wave that never got there behind all that did.
func (w *Wave) slowness() float64 {
	if w.AllMs == nil && w.Kept > 0 {
		return math.Inf(1)
	}
	return w.Started.MaxMs
}

func (w *Wave) add(more *Wave) (err error) {
	w.SkewMs = max(w.SkewMs, model.Millis(w.At.Sub(more.At).Abs()))
	w.Slots, w.Created, w.Removed, w.Kept = w.Slots+more.Slots, w.Created+more.Created, w.Removed+more.Removed, w.Kept+more.Kept
	w.SentMs, w.BoundMs, w.GoneMs, w.Drained = max(w.SentMs, more.SentMs), max(w.BoundMs, more.BoundMs), max(w.GoneMs, more.GoneMs), w.Drained && more.Drained
	w.Started, err = w.Started.Plus(more.Started)
	return errors.Join(err, w.summarise())
}

func (ws *Waves) consider(w *Wave) {
	if ws.Slowest.Number == 0 || w.slowness() > ws.Slowest.slowness() || w.Number == ws.Slowest.Number && w.Slots > ws.Slowest.Slots {
		ws.Slowest = *w
	}
}

func (ws *Waves) find(number int) (int, bool) {
	return slices.BinarySearchFunc(ws.Each, number, func(w Wave, number int) int { return cmp.Compare(w.Number, number) })
}

func (ws *Waves) record(w Wave) {
	ws.Count, ws.Undrained = max(ws.Count, w.Number), ws.Undrained+oneIf(!w.Drained)
	ws.Slots, ws.Created = ws.Slots+w.Slots, ws.Created+w.Created
	ws.consider(&w)
	stride := 1
	for ws.Count > stride*maxWaves {
		stride *= 2
	}
	i, _ := ws.find(w.Number)
	ws.Each = slices.DeleteFunc(slices.Insert(ws.Each, i, w), func(w Wave) bool { return (w.Number-1)%stride != 0 })
}

// add joins the waves of another shard to those of the same number.
func (ws *Waves) add(more *Waves) (err error) {
	if more.Count == 0 {
		return nil
	}
	ws.Slots, ws.Created = ws.Slots+more.Slots, ws.Created+more.Created
	ws.consider(&more.Slowest)
	for _, w := range more.Each {
		if i, found := ws.find(w.Number); found {
			err = errors.Join(err, ws.Each[i].add(&w))
		} else {
			ws.Each = slices.Insert(ws.Each, i, w)
		}
	}
	undrained := 0
	for i := range ws.Each {
		ws.consider(&ws.Each[i])
		undrained += oneIf(!ws.Each[i].Drained)
	}
	ws.Count, ws.Undrained = max(ws.Count, more.Count), max(ws.Undrained, more.Undrained, undrained)
	return err
}

// openWave is a wave that may still have pods.
type openWave struct {
	Wave
	due    time.Time
	starts []time.Duration
	// unmade counts the slots that gave no pod.
	unmade int
}

func (t *Tally) waveSlot(number int, isMissed bool) {
	if number == 0 {
		return
	}
	if t.waves[number] == nil {
		due := t.pace.loadStart.Add(t.shape.WaveDue(number))
		t.waves[number] = &openWave{Wave: Wave{Number: number, At: due.UTC()}, due: due}
	}
	w := t.waves[number]
	w.Slots, w.unmade = w.Slots+1, w.unmade+oneIf(isMissed)
	t.closeIfOver(w)
}

func (t *Tally) followWave(milestone model.Milestone, state *model.PodState) {
	w := t.waves[state.Plan.Wave]
	if w == nil {
		return
	}
	switch since := t.now.Sub(w.due); milestone {
	case model.CreateFailed:
		w.unmade++
	case model.Created:
		w.Created, w.Kept, w.SentMs = w.Created+1, w.Kept+oneIf(state.Kept), model.Millis(since)
	case model.Bound:
		w.BoundMs = model.Millis(since)
	case model.Started:
		if state.Kept && state.Ran {
			w.starts = append(w.starts, since)
		}
	case model.Gone:
		w.Removed, w.GoneMs = w.Removed+1, model.Millis(since)
	default:
	}
	t.closeIfOver(w)
}

func (t *Tally) closeIfOver(w *openWave) {
	if w.unmade+w.Removed == t.shape.Burst {
		t.counts.Waves.record(t.conclude(w))
		delete(t.waves, w.Number)
	}
}

func (t *Tally) conclude(open *openWave) Wave {
	w, h, every := open.Wave, NewHistogram(), time.Duration(t.shape.BurstEvery)
	for _, took := range open.starts {
		_ = h.RecordValue(int64(min(max(took, 0), longestLatency))) // It is in range.
	}
	w.Started, w.Drained = latencyOf(h), w.Removed == w.Created && (every == 0 || w.GoneMs <= model.Millis(every))
	_ = w.summarise() // The histogram has only just been encoded.
	return w
}

func (t *Tally) addOpenWaves(counts *Counts) {
	for _, number := range slices.Sorted(maps.Keys(t.waves)) {
		counts.Waves.record(t.conclude(t.waves[number]))
	}
}
