package facts

import (
	"time"

	"podchurn/internal/model"
)

// WatchHealth follows the outages of the Event watch or the Node watch. One that resumes delivers what it
// had missed, unless the API server no longer has that, which is a gap.
type WatchHealth struct {
	// downSince and resumedAt bound the latest outage. resumedAt is zero while it lasts.
	downSince, resumedAt time.Time
	lastGapAt            time.Time
	// lost is the length of the outages that ended in a gap.
	lost time.Duration
}

// Watch returns the health of a watch.
func (r *Run) Watch(which model.Watch) *WatchHealth {
	if which == model.EventWatch {
		return &r.eventWatch
	}
	return &r.nodeWatch
}

func (w *WatchHealth) isDown() bool { return !w.downSince.IsZero() && w.resumedAt.IsZero() }

// IsBehind reports whether the watch is down, or may still be delivering what it had missed.
func (w *WatchHealth) IsBehind(now time.Time) bool {
	return w.isDown() || !w.resumedAt.IsZero() && now.Sub(w.resumedAt) < WatchSkew
}

// HadGapSince reports whether changes from after that time may be lost.
func (w *WatchHealth) HadGapSince(since time.Time) bool {
	return !w.lastGapAt.IsZero() && !w.lastGapAt.Before(since)
}

// LostTime is how much of the run the watch has not shown.
func (w *WatchHealth) LostTime(now time.Time) time.Duration {
	if w.isDown() {
		return w.lost + now.Sub(Later(w.downSince, w.lastGapAt))
	}
	return w.lost
}

// earliestChange is the earliest time at which what the watch delivers now can have happened.
func (w *WatchHealth) earliestChange(now time.Time) time.Time {
	if w.IsBehind(now) {
		return w.downSince
	}
	return now
}

func (w *WatchHealth) fail(lastWorked time.Time) {
	if !w.isDown() {
		w.downSince = lastWorked
		w.resumedAt = time.Time{}
	}
}

func (w *WatchHealth) gap(now time.Time) {
	w.lost = w.LostTime(now)
	w.lastGapAt = now
}
