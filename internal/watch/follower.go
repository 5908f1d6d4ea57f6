package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

const (
	listTimeout = 30 * time.Second
	// halfOpenGrace is how long past its timeout a silent watch is taken to be half-open.
	halfOpenGrace = 10 * time.Second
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
	name   string
	source Source
	out    chan<- model.Observation
	// timeout is how long the server is asked to keep each watch open.
	timeout         time.Duration
	isPods, isNodes bool
	// ignoresExisting says that a list is needed only for its resourceVersion.
	ignoresExisting bool
	convert         func(apiwatch.EventType, runtime.Object) (model.Observation, bool)
	gap             model.ObservationKind
	redial          func()
	// outageName names the watch, if the judge follows its outages.
	outageName model.Watch

	version string
	// pending is what the last list found, until it is sent.
	pending []model.Observation
	backoff wait.Backoff
	// needsRelist says that the resourceVersion has expired, and relisted that no watch has worked since the last one.
	needsRelist, relisted bool
	// workedAt is the last sign that the watch works, and isDown says that it has failed since.
	workedAt time.Time
	isDown   bool
}

func (f *follower) follow(ctx context.Context) {
	f.backoff = apicall.Backoff
	f.workedAt = time.Now()
	// The condition never holds, so this ends with ctx.
	_ = wait.DelayFunc(f.backoff.Step).Until(ctx, true, true, func(context.Context) (bool, error) {
		f.followUntilError(ctx)
		return false, nil
	})
}

func (f *follower) followUntilError(ctx context.Context) {
	var err error
	var verb string
	for err == nil && ctx.Err() == nil {
		if f.needsRelist {
			verb = "list"
			err = f.relist(ctx)
			f.needsRelist = err != nil
		} else {
			f.sendPending(ctx)
			verb = "watch"
			err = f.watch(ctx)
			f.needsRelist = mustRelist(err)
		}
	}
	if ctx.Err() != nil {
		return
	}
	slog.Info("resuming watch", "resource", f.name, "resourceVersion", f.version, "relist", f.needsRelist, "error", err)
	kind := model.CallFailed
	if f.isPods && (verb == "list" || !f.needsRelist) {
		kind = model.WatchLost
	}
	failed := model.Observation{Kind: kind, Failure: apicall.FailureOf(verb, err)}
	if f.outageName != "" {
		f.isDown = true
		failed.Watch = f.outageName
		failed.Since = f.workedAt
	}
	apicall.Send(ctx, f.out, failed)
	if f.redial != nil && errors.Is(err, context.DeadlineExceeded) {
		f.redial()
	}
	if f.needsRelist && verb == "watch" && !f.relisted {
		// The server is back, and each moment of waiting would widen the gap.
		f.backoff = apicall.Backoff
	}
}

// mustRelist reports whether the server cannot resume from the version that was asked for.
func mustRelist(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// Pager holds two small pages at most: a list of a thousand nodes takes tens of megabytes.
func Pager(list pager.ListPageFunc) *pager.ListPager {
	return &pager.ListPager{PageFn: list, PageSize: 250}
}

func (f *follower) list(ctx context.Context) ([]model.Observation, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// Every page has the version of the first. The pager's goroutine can outlive a failure.
	var version atomic.Pointer[string]
	page := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		list, err := f.source.List(ctx, options)
		if head, ok := list.(metav1.ListInterface); ok && err == nil {
			version.Store(new(head.GetResourceVersion()))
		}
		return list, err
	}
	var found []model.Observation
	var err error
	if f.ignoresExisting {
		_, err = page(ctx, metav1.ListOptions{Limit: 1})
	} else {
		err = Pager(page).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			if o, ok := f.convert(apiwatch.Modified, item); ok {
				found = append(found, o)
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	f.version = ptr.Deref(version.Load(), "")
	return found, nil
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
		f.pending = append([]model.Observation{{Kind: model.Gap}}, found...)
		f.pending = append(f.pending, model.Observation{Kind: model.Relisted, Since: asked})
	case f.isNodes:
		f.pending = append(found, model.Observation{Kind: model.NodesGap})
	case f.gap != "":
		f.pending = []model.Observation{{Kind: f.gap}}
	}
	return nil
}

func (f *follower) sendPending(ctx context.Context) {
	for _, o := range f.pending {
		apicall.Send(ctx, f.out, o)
	}
	f.pending = nil
}

// watch follows one watch to its end. The server closes it after its timeout, so one that stays
// open and silent beyond that is dead, and each renewal proves that a quiet one is not.
func (f *follower) watch(ctx context.Context) error {
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(f.timeout+halfOpenGrace, func() { cancel(errSilent) })
	defer watchdog.Stop()

	stream, err := f.source.Watch(call, metav1.ListOptions{
		ResourceVersion:     f.version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(f.timeout.Seconds())),
	})
	if err == nil {
		defer stream.Stop()
		err = f.forwardEvents(ctx, call, stream)
	}
	if errors.Is(context.Cause(call), errSilent) {
		return errSilent
	}
	return err
}

func (f *follower) noteWorking(ctx context.Context) {
	f.backoff = apicall.Backoff
	f.relisted = false
	if f.outageName == "" {
		return
	}
	f.workedAt = time.Now()
	if f.isDown {
		f.isDown = false
		apicall.Send(ctx, f.out, model.Observation{Kind: model.WatchResumed, Watch: f.outageName})
	}
}

// forwardEvents does no other work, since the API server closes the watch of a slow reader.
func (f *follower) forwardEvents(ctx, call context.Context, stream apiwatch.Interface) error {
	settled := time.NewTimer(settleTime)
	defer settled.Stop()
	works := false
	for {
		select {
		case <-call.Done():
			return nil
		case <-settled.C:
			works = true
			f.noteWorking(ctx)
			if f.isPods {
				apicall.Send(ctx, f.out, model.Observation{Kind: model.WatchAlive})
			}
		case event, open := <-stream.ResultChan():
			switch {
			case !open && !works:
				return errClosedAtOnce
			case !open:
				f.workedAt = time.Now()
				return nil
			case event.Type == apiwatch.Error:
				return apierrors.FromObject(event.Object)
			}
			works = true
			f.noteWorking(ctx)
			if object, ok := event.Object.(metav1.Object); ok {
				f.version = object.GetResourceVersion()
			}
			if o, ok := f.convert(event.Type, event.Object); ok && event.Type != apiwatch.Bookmark {
				apicall.Send(ctx, f.out, o)
			}
		}
	}
}
