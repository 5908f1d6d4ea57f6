package sim

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/cluster"
)

var fromTheStart = metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: ptr.To[int64](60)}

func newBareCluster() *Cluster {
	c := New(Config{})
	c.preflight = &cluster.PreflightResult{}
	return c
}

// createPods stops at the first create that fails.
func createPods(ctx context.Context, c *Cluster, count int) {
	for i := range count {
		if _, err := c.Create(ctx, &corev1.Pod{}, fmt.Sprint("pod-", i)); err != nil {
			return
		}
	}
}

func TestCreatesStopWhenTheWatcherStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newBareCluster()
		watcher, err := c.Watch(t.Context(), fromTheStart)
		if err != nil {
			t.Fatal(err)
		}
		buffered := cap(watcher.ResultChan())
		// The watcher has filled its channel, and is stuck on one more event.
		createPods(t.Context(), c, buffered+1)
		synctest.Wait()

		go createPods(t.Context(), c, 2*maxWatchBacklog)
		synctest.Wait()
		if c.createdPods <= maxWatchBacklog || c.createdPods > maxWatchBacklog+buffered+1 {
			t.Errorf("%d pods were created", c.createdPods)
		}
	})
}

func TestCreatesWaitForAWatcherThatIsBehind(t *testing.T) {
	const behind = maxWatchBacklog + 1
	for name, test := range map[string]struct {
		backlog, read          int
		endsWatch, endsCreate  bool
		isWaiting, isCancelled bool
	}{
		"a small backlog":        {backlog: maxWatchBacklog},
		"a large one":            {backlog: behind, read: 10, isWaiting: true},
		"the watcher catches up": {backlog: behind, read: behind},
		"the watch ends":         {backlog: behind, endsWatch: true},
		"the caller gives up":    {backlog: behind, endsCreate: true, isCancelled: true},
	} {
		// Time stands still here, so each pod makes one event.
		synctest.Test(t, func(t *testing.T) {
			c := newBareCluster()
			createPods(t.Context(), c, test.backlog)
			// The watcher must release the creates with no further event to wake it.
			<-c.wake
			watchCtx, endWatch := context.WithCancel(t.Context())
			defer endWatch()
			watcher, err := c.Watch(watchCtx, fromTheStart)
			if err != nil {
				t.Fatal(err)
			}
			synctest.Wait()

			createCtx, endCreate := context.WithCancel(t.Context())
			defer endCreate()
			answer := make(chan error, 1)
			go func() {
				_, err := c.Create(createCtx, &corev1.Pod{}, "last")
				answer <- err
			}()
			synctest.Wait()
			for range test.read {
				<-watcher.ResultChan()
			}
			if test.endsWatch {
				endWatch()
			}
			if test.endsCreate {
				endCreate()
			}
			synctest.Wait()

			select {
			case err := <-answer:
				if test.isWaiting || errors.Is(err, context.Canceled) != test.isCancelled {
					t.Errorf("%s: the create was answered, with error %v", name, err)
				}
			default:
				if !test.isWaiting {
					t.Errorf("%s: the create still waits", name)
				}
			}
		})
	}
}
