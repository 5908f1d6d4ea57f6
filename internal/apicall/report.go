package apicall

import (
	"context"
	"time"

	"podchurn/internal/model"
)

// Send stamps o with the time, hands it to the run's loop unless ctx ends first, and returns the stamp.
func Send(ctx context.Context, loop chan<- model.Observation, o model.Observation) time.Time {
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
