package watch

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"podchurn/internal/model"
)

// Each calls visit with every object of a source, and again whenever one changes, until ctx ends.
// It retries after errors, as the watches of a load do.
func Each(ctx context.Context, name string, source Source, visit func(runtime.Object)) {
	failures := make(chan model.Observation)
	defer close(failures)
	go func() {
		for range failures {
			continue // The follower has logged it, and tries again.
		}
	}()
	f := &follower{
		name:        name,
		source:      source,
		out:         failures,
		timeout:     5 * time.Minute,
		needsRelist: true,
	}
	f.convert = func(change apiwatch.EventType, object runtime.Object) (model.Observation, bool) {
		if change == apiwatch.Added || change == apiwatch.Modified {
			visit(object)
		}
		return model.Observation{}, false
	}
	f.follow(ctx)
}
