package engine

import (
	"context"
	"sync"

	"podchurn/internal/model"
)

// Source adds observations of its own to a run, and must return soon after ctx ends. emit is safe for
// concurrent use. It returns once the observation has been judged, and drops none: a census only says
// what has changed since the one before.
type Source func(ctx context.Context, emit func(model.Observation))

type sourceEvent struct {
	model.Observation
	judged chan struct{}
}

// startSources returns what they report, on a channel that is closed when all have returned.
func startSources(ctx context.Context, sources ...Source) <-chan sourceEvent {
	events := make(chan sourceEvent)
	var group sync.WaitGroup
	for _, source := range sources {
		group.Go(func() {
			source(ctx, func(o model.Observation) {
				event := sourceEvent{Observation: o, judged: make(chan struct{})}
				events <- event
				<-event.judged
			})
		})
	}
	go func() {
		group.Wait()
		close(events)
	}()
	return events
}

func (l *loop) judgeSourceEvent(event sourceEvent) {
	l.emit(event.Observation)
	close(event.judged)
}
