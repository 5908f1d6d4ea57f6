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
	// A start takes this long for StartContainer and for the status update. The sandbox takes the rest.
	launchTime = 50 * time.Millisecond
	statusLag  = 80 * time.Millisecond
)

// eventQueue has the Events that the one watcher has not received yet. Like a kubelet's, it drops Events when it is full.
type eventQueue chan apiwatch.Event

func (q eventQueue) add(event *corev1.Event) {
	select {
	case q <- apiwatch.Event{Type: added, Object: event}:
	default:
	}
}

// sendStartEvents schedules the Events of a start whose status is reported after wait.
func (c *Cluster) sendStartEvents(p *simPod, wait time.Duration) {
	if !c.config.Events {
		return
	}
	object := p.object
	send := func(before time.Duration, reason, message string) {
		time.AfterFunc(max(wait-before, 0)+c.config.EventDelay, func() {
			for _, container := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
				c.eventQueue.add(&corev1.Event{
					InvolvedObject: corev1.ObjectReference{UID: object.UID, FieldPath: "spec.containers{" + container.Name + "}"},
					Type:           corev1.EventTypeNormal,
					Reason:         reason,
					Message:        message,
					LastTimestamp:  metav1.Now(),
				})
			}
		})
	}
	send(launchTime+statusLag, "Pulled", "Container image already present on machine")
	send(statusLag, "Started", "Started container")
}

// sendEvent sends an Event about one container.
func (c *Cluster) sendEvent(p *simPod, k *container, eventType, reason, message string) {
	if !c.config.Events {
		return
	}
	event := &corev1.Event{
		InvolvedObject: corev1.ObjectReference{UID: p.object.UID, FieldPath: "spec.containers{" + k.spec.Name + "}"},
		Type:           eventType,
		Reason:         reason,
		Message:        message,
		LastTimestamp:  metav1.Now(),
	}
	time.AfterFunc(c.config.EventDelay, func() { c.eventQueue.add(event) })
}

// List returns no Events: a run ignores those from before it.
func (q eventQueue) List(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return &corev1.EventList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}, nil
}

// Watch sends Events until its timeout.
func (q eventQueue) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	events := make(chan apiwatch.Event)
	go func() {
		defer close(events)
		timeout := time.After(time.Duration(*options.TimeoutSeconds) * time.Second)
		for ctx.Err() == nil {
			select {
			case event := <-q:
				select {
				case events <- event:
				case <-ctx.Done():
				}
			case <-timeout:
				return
			case <-ctx.Done():
			}
		}
	}()
	return apiwatch.NewProxyWatcher(events), nil
}
