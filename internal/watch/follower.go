package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"podchurn/internal/model"
)

const (
	listTimeout = 30 * time.Second
	// overdue is how long past its term a silent watch is taken to be half-open.
	overdue = 10 * time.Second
	// settleTime is how long a watch must stay open to count as working. client-go hands
	// back one that is already closed when the connection breaks.
	settleTime = time.Second
)

var (
	errClosedAtOnce = errors.New("the watch closed as soon as it was opened")
	errSilent       = fmt.Errorf("the watch went silent: %w", context.DeadlineExceeded)
)

// follower keeps one watch going, resuming from the last resourceVersion that it saw.
type follower struct {
	source Source
	out    chan<- model.Observation
	// term is how long the server is asked to keep each watch open.
	term            time.Duration
	isPods, isNodes bool
	gap             model.ObservationKind
	redial          func()

	version string
	// pending is what the last list found, until it is sent.
	pending  []model.Observation
	failures int
	// relisted says that no watch has worked since the last relist.
	relisted bool
}

func (f *follower) follow(ctx context.Context) {
	expired := false
	for {
		var err error
		verb := "watch"
		if expired {
			verb, err = "list", f.relist(ctx)
			expired = err != nil
		} else {
			f.sendPending(ctx)
			err = f.watch(ctx)
			expired = mustRelist(err)
		}
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			continue
		}
		kind := model.CallFailed
		if f.isPods && (verb == "list" || !expired) {
			kind = model.WatchLost
		}
		model.Send(ctx, f.out, model.Observation{Kind: kind, Failure: model.FailureOf(verb, err)})
		if f.redial != nil && errors.Is(err, context.DeadlineExceeded) {
			f.redial()
		}
		if expired && verb == "watch" && !f.relisted {
			// The server is back, and each moment of waiting would widen the gap.
			f.failures = 0
		}
		model.Pause(ctx, model.Backoff(f.failures))
		f.failures++
	}
}

// mustRelist reports whether the server cannot resume from the version that was asked for.
func mustRelist(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

func (f *follower) list(ctx context.Context) ([]model.Observation, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	options := metav1.ListOptions{}
	if f.gap != "" {
		// Old Events are of no use: only the version is wanted.
		options.Limit = 1
	}
	list, err := f.source.List(ctx, options)
	if err != nil {
		return nil, err
	}
	head, err := meta.ListAccessor(list)
	if err != nil {
		return nil, err
	}
	f.version = head.GetResourceVersion()
	var found []model.Observation
	err = meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		if o, ok := observationOf(apiwatch.Modified, item); ok {
			found = append(found, o)
		}
		return nil
	})
	return found, err
}

// relist starts again from the present. What happened in between is lost for good.
func (f *follower) relist(ctx context.Context) error {
	asked := time.Now()
	found, err := f.list(ctx)
	f.relisted = true
	switch {
	case err != nil:
		return err
	case f.isPods:
		f.pending = append(append([]model.Observation{{Kind: model.Gap}}, found...), model.Observation{Kind: model.Relisted, Since: asked})
	case f.isNodes:
		f.pending = found
	default:
		f.pending = []model.Observation{{Kind: f.gap}}
	}
	return nil
}

func (f *follower) sendPending(ctx context.Context) {
	for _, o := range f.pending {
		model.Send(ctx, f.out, o)
	}
	f.pending = nil
}

// watch follows one watch to its end. The server closes it after its term, so one that stays
// open and silent beyond that is dead, and each renewal proves that a quiet one is not.
func (f *follower) watch(ctx context.Context) error {
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(f.term+overdue, func() { cancel(errSilent) })
	defer watchdog.Stop()

	stream, err := f.source.Watch(call, metav1.ListOptions{
		ResourceVersion: f.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(f.term.Seconds())),
	})
	if err == nil {
		defer stream.Stop()
		err = f.drain(ctx, call, stream)
	}
	if errors.Is(context.Cause(call), errSilent) {
		return errSilent
	}
	return err
}

// drain does nothing but pass events on: the server cuts a slow reader off.
func (f *follower) drain(ctx, call context.Context, stream apiwatch.Interface) error {
	settled := time.NewTimer(settleTime)
	defer settled.Stop()
	works := false
	for {
		select {
		case <-call.Done():
			return nil
		case <-settled.C:
			works, f.failures, f.relisted = true, 0, false
			if f.isPods {
				model.Send(ctx, f.out, model.Observation{Kind: model.WatchAlive})
			}
		case event, open := <-stream.ResultChan():
			switch {
			case !open && !works:
				return errClosedAtOnce
			case !open:
				return nil
			case event.Type == apiwatch.Error:
				return apierrors.FromObject(event.Object)
			}
			works, f.failures, f.relisted = true, 0, false
			if object, ok := event.Object.(metav1.Object); ok {
				f.version = object.GetResourceVersion()
			}
			if o, ok := observationOf(event.Type, event.Object); ok && event.Type != apiwatch.Bookmark {
				model.Send(ctx, f.out, o)
			}
		}
	}
}
