package model

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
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

// Backoff paces a call that is repeated for as long as it fails.
var Backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 10, Cap: 3 * time.Second}

// Retry is client-go's retry.OnError with a context. It makes up to that many tries, over about
// 0.4 s for two, 3 s for five and 20 s for nine.
func Retry(ctx context.Context, tries int, retriable func(error) bool, call func() error) error {
	var last error
	err := wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: 400 * time.Millisecond, Factor: 1.5, Steps: tries}, func(context.Context) (bool, error) {
		if last = call(); last == nil || !retriable(last) {
			return true, nil
		}
		slog.Info("API call failed", "retriable", true, "error", last)
		return false, nil
	})
	return cmp.Or(last, err)
}
