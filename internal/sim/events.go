package sim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
)

const (
	eventQueueLength = 1000
	// Of each start, the launch and the lag of the status take this long, and the sandbox the rest.
	launchTime, statusLag = 50 * time.Millisecond, 80 * time.Millisecond
)

// eventQueue has the Events that the one watcher has not had yet. As a kubelet's does, it drops what does not fit.
type eventQueue chan apiwatch.Event

// announceStart sends the Events of a start that will show after wait.
func (c *Cluster) announceStart(p *simPod, wait time.Duration) {
	if !c.config.Events {
		return
	}
	object := p.object
	send := func(before time.Duration, reason, message string) {
		time.AfterFunc(max(wait-before, 0)+c.config.EventDelay, func() {
			for _, container := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
				select {
				case c.sent <- apiwatch.Event{Type: added, Object: &corev1.Event{
					InvolvedObject: corev1.ObjectReference{UID: object.UID, FieldPath: "spec.containers{" + container.Name + "}"},
					Type:           corev1.EventTypeNormal, Reason: reason, Message: message, LastTimestamp: metav1.Now(),
				}}:
				default:
				}
			}
		})
	}
	send(launchTime+statusLag, "Pulled", "Container image already present on machine")
	send(statusLag, "Started", "Started container")
}

// List returns no Events: a run passes over those from before it.
func (q eventQueue) List(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return &corev1.EventList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}, nil
}

// Watch sends Events until its time is up.
func (q eventQueue) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	events := make(chan apiwatch.Event)
	go func() {
		defer close(events)
		for term := time.After(time.Duration(*options.TimeoutSeconds) * time.Second); ctx.Err() == nil; {
			select {
			case event := <-q:
				select {
				case events <- event:
				case <-ctx.Done():
				}
			case <-term:
				return
			case <-ctx.Done():
			}
		}
	}()
	return apiwatch.NewProxyWatcher(events), nil
}
