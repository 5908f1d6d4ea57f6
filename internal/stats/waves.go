package stats

import (
	"cmp"
	"errors"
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
	// Each has every wave, or in a long run every second one, every fourth one and so on.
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
	w.HalfMs = nil
	w.AllMs = nil
	if err != nil || w.Kept == 0 {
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

// slowness orders waves. One in which a kept pod never started is the slowest.
func (w *Wave) slowness() float64 {
	if w.AllMs == nil && w.Kept > 0 {
		return math.Inf(1)
	}
	return w.Started.MaxMs
}

func (w *Wave) add(more *Wave) (err error) {
	w.SkewMs = max(w.SkewMs, model.Millis(w.At.Sub(more.At).Abs()))
	w.Slots += more.Slots
	w.Created += more.Created
	w.Removed += more.Removed
	w.Kept += more.Kept
	w.SentMs = max(w.SentMs, more.SentMs)
	w.BoundMs = max(w.BoundMs, more.BoundMs)
	w.GoneMs = max(w.GoneMs, more.GoneMs)
	w.Drained = w.Drained && more.Drained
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
	ws.Count = max(ws.Count, w.Number)
	ws.Undrained += oneIf(!w.Drained)
	ws.Slots += w.Slots
	ws.Created += w.Created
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
	ws.Slots += more.Slots
	ws.Created += more.Created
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
	ws.Count = max(ws.Count, more.Count)
	ws.Undrained = max(ws.Undrained, more.Undrained, undrained)
	return err
}
