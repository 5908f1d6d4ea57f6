package sim

import (
	"context"
	"errors"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"podchurn/internal/watch"
)

const (
	added    = apiwatch.Added
	modified = apiwatch.Modified
	deleted  = apiwatch.Deleted
)

// maxWatchBacklog is how many events the watcher may fall behind before creates wait for it. They take podchurn's own memory,
// and a process that is short of CPU would make them faster than it reads them.
const maxWatchBacklog = 2000

var errDown = errors.New("the simulated API server is down")

// watchCache holds the watch events that the one watcher has not received yet.
type watchCache struct {
	events []apiwatch.Event
	// version is that of the last event, and oldest the first that a watch can start from.
	version, oldest int
	wake            chan struct{}
	down            bool
	openWatches     int
	// caughtUp is nil unless the watcher is behind, and is closed when it no longer is.
	caughtUp chan struct{}
}

// publish makes object the pod's new state. A published object is never changed.
func (c *Cluster) publish(p *simPod, change apiwatch.EventType, object *corev1.Pod) {
	c.version++
	object.ResourceVersion = strconv.Itoa(c.version)
	p.object = object
	c.events = append(c.events, apiwatch.Event{Type: change, Object: object})
	c.checkBacklog()
	c.wakeWatcher()
}

func (c *Cluster) wakeWatcher() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// checkBacklog makes creates wait, or lets them go on. With no watch open, there is nothing to wait for.
func (c *Cluster) checkBacklog() {
	isBehind := c.openWatches > 0 && len(c.events) > maxWatchBacklog
	switch {
	case isBehind && c.caughtUp == nil:
		c.caughtUp = make(chan struct{})
	case !isBehind && c.caughtUp != nil:
		close(c.caughtUp)
		c.caughtUp = nil
	}
}

func (c *Cluster) waitForWatcher(ctx context.Context) error {
	c.mu.Lock()
	caughtUp := c.caughtUp
	c.mu.Unlock()
	if caughtUp == nil {
		return nil
	}
	select {
	case <-caughtUp:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// SetDown stops or starts the API server. The nodes carry on meanwhile.
func (c *Cluster) SetDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
	c.wakeWatcher()
}

// Compact forgets the history so far, so that a watch that is behind cannot resume.
func (c *Cluster) Compact() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = nil
	c.oldest = c.version
}

// Sources has no watch of nodes, which never change.
func (c *Cluster) Sources() watch.Sources {
	if c.config.Events {
		return watch.Sources{Pods: c, Events: c.eventQueue}
	}
	return watch.Sources{Pods: c}
}

// List returns every pod.
func (c *Cluster) List(context.Context, metav1.ListOptions) (runtime.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return nil, errDown
	}
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(c.version)}}
	for _, p := range c.pods {
		list.Items = append(list.Items, *p.object)
	}
	return list, nil
}

// Watch sends the events after a version, until its timeout.
func (c *Cluster) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from, err := strconv.Atoi(options.ResourceVersion)
	switch {
	case c.down:
		return nil, errDown
	case err != nil || from < c.oldest:
		return nil, apierrors.NewResourceExpired("too old resource version")
	}
	c.openWatches++
	events := make(chan apiwatch.Event, 256)
	go func() {
		defer close(events)
		defer c.closeWatch()
		ctx, cancel := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second)
		defer cancel()
		c.serve(ctx, from, events)
	}()
	return apiwatch.NewProxyWatcher(events), nil
}

func (c *Cluster) closeWatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.openWatches--
	c.checkBacklog()
}

func (c *Cluster) serve(ctx context.Context, sent int, out chan<- apiwatch.Event) {
	for ctx.Err() == nil {
		c.mu.Lock()
		if c.down || sent < c.oldest {
			c.mu.Unlock()
			return
		}
		done := len(c.events) - (c.version - sent)
		clear(c.events[:done])
		c.events = c.events[done:]
		c.oldest = sent
		c.checkBacklog()
		batch := c.events
		c.mu.Unlock()

		for _, event := range batch {
			select {
			case out <- event:
				sent++
			case <-ctx.Done():
				return
			}
		}
		// After a batch, look again at once: creates may be waiting to hear that the watcher has caught up.
		if len(batch) > 0 {
			continue
		}
		select {
		case <-c.wake:
		case <-ctx.Done():
		}
	}
}
