// Package watch turns a cluster's watches, or a saved stream, into observations that are in
// order for each pod. It uses no informer: those promise only some of an object's states.
package watch

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"podchurn/internal/apicall"
	"podchurn/internal/model"
)

// Source lists and watches one kind of object.
type Source interface {
	List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error)
	Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error)
}

// Sources are what a run watches. All but Pods are nil where they cannot be read.
type Sources struct {
	Pods, Events, Nodes Source
	// Failed has everyone else's failed pods, for the evicted ones among them.
	Failed Source
	// Redial drops every connection, for when one has gone silent.
	Redial func()
}

// FanIn merges the watches into one channel.
type FanIn struct{ followers []*follower }

// Open lists each source, so that the watches miss nothing that happens after it returns.
func Open(ctx context.Context, sources Sources, out chan<- model.Observation) (*FanIn, error) {
	fanIn := &FanIn{}
	for _, f := range []*follower{
		// A short timeout doubles as a heartbeat: see follower.watch.
		{
			name:    "pods",
			source:  sources.Pods,
			timeout: 10 * time.Second,
			isPods:  true,
			redial:  sources.Redial,
		},
		{
			name:            "events",
			source:          sources.Events,
			timeout:         30 * time.Second,
			outageName:      model.EventWatch,
			gap:             model.EventsGap,
			ignoresExisting: true,
		},
		{
			name:       "nodes",
			source:     sources.Nodes,
			timeout:    30 * time.Second,
			outageName: model.NodeWatch,
			isNodes:    true,
		},
		{
			name:            "failed pods",
			source:          sources.Failed,
			timeout:         5 * time.Minute,
			convert:         evictionOf,
			ignoresExisting: true,
		},
	} {
		if f.source == nil {
			continue
		}
		f.out = out
		if f.convert == nil {
			f.convert = observationOf
		}
		err := apicall.Retry(ctx, 6, func(error) bool { return true }, func() (err error) {
			f.pending, err = f.list(ctx)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("cannot start to watch: %w", err)
		}
		if !f.isNodes {
			// What is there already belongs to an earlier load.
			f.pending = nil
		}
		fanIn.followers = append(fanIn.followers, f)
	}
	return fanIn, nil
}

// Run follows the watches until ctx ends. It retries after every error, and reports each as an observation.
func (f *FanIn) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, follower := range f.followers {
		group.Go(func() { follower.follow(ctx) })
	}
	group.Wait()
}

// observationOf returns false for an object that tells the run nothing.
func observationOf(change apiwatch.EventType, object runtime.Object) (model.Observation, bool) {
	switch o := object.(type) {
	case *corev1.Pod:
		// The simulation shares its pods, and has no such fields.
		if o.ManagedFields != nil {
			o.ManagedFields = nil
		}
		return model.Observation{Kind: model.ObservationKind(change), Pod: o}, true
	case *corev1.Event:
		event := &model.Event{
			Pod:     o.InvolvedObject.UID,
			Node:    o.Source.Host,
			Time:    o.LastTimestamp.UTC(),
			Type:    o.Type,
			Reason:  o.Reason,
			Message: o.Message,
		}
		// The path is like spec.containers{main}.
		_, container, _ := strings.Cut(o.InvolvedObject.FieldPath, "{")
		event.Container = strings.TrimSuffix(container, "}")
		if event.Time.IsZero() {
			event.Time = o.EventTime.UTC()
		}
		return model.Observation{Kind: model.EventSeen, Event: event}, change != apiwatch.Deleted
	case *corev1.Node:
		node := model.NodeOf(o)
		if change == apiwatch.Deleted {
			node.Ready = false
			node.Reason = "the node was deleted"
		}
		return model.Observation{Kind: model.NodeSeen, Node: &node}, true
	}
	return model.Observation{}, false
}
