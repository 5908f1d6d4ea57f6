package model

import (
	"context"
	"time"
)

// Send stamps o with the time, hands it to the run's loop unless ctx ends first, and returns the stamp.
func Send(ctx context.Context, loop chan<- Observation, o Observation) time.Time {
	o.At = time.Now()
	select {
	case loop <- o:
	default:
		select {
		case loop <- o:
		case <-ctx.Done():
		}
	}
	return o.At
}

// Pause waits, and reports whether ctx has outlasted the wait.
func Pause(ctx context.Context, wait time.Duration) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Backoff is the wait after that many failures in a row.
func Backoff(failures int) time.Duration {
	return min(100*time.Millisecond<<min(failures, 10), MaxBackoff)
}

// MaxBackoff is the longest wait before a call is tried again.
const MaxBackoff = 3 * time.Second
