package watch

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"podchurn/internal/model"
)

// script is a server that gives each watch its next batch and closes it. A nil batch stays silent.
type script struct {
	batches [][]apiwatch.Event
	lists   int
	asked   []string
}

func at(version int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(version)}}
}

func (s *script) List(context.Context, metav1.ListOptions) (runtime.Object, error) {
	s.lists++
	return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(100 * s.lists)}, Items: []corev1.Pod{*at(1)}}, nil
}

func (s *script) Watch(_ context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	batch := s.batches[len(s.asked)]
	s.asked = append(s.asked, options.ResourceVersion)
	events := make(chan apiwatch.Event, len(batch))
	for _, event := range batch {
		events <- event
	}
	if batch != nil {
		close(events)
	}
	return apiwatch.NewProxyWatcher(events), nil
}

func TestFollowerResumesRelistsAndRedials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		needsRelist := apierrors.NewResourceExpired("too old").Status()
		server := &script{batches: [][]apiwatch.Event{
			{{Type: apiwatch.Added, Object: at(101)}, {Type: apiwatch.Bookmark, Object: at(105)}},
			{},
			{{Type: apiwatch.Deleted, Object: at(106)}, {Type: apiwatch.Error, Object: &needsRelist}},
			nil, nil,
		}}
		out, redials := make(chan model.Observation, 100), 0
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		must(Open(ctx, Sources{Pods: server, Redial: func() { redials++ }}, out)).Run(ctx)
		close(out)
		var kinds []model.ObservationKind
		for o := range out {
			kinds = append(kinds, o.Kind)
		}
		want := []model.ObservationKind{model.Added, model.WatchLost, model.Deleted, model.CallFailed, model.Gap, model.Modified, model.Relisted, model.WatchAlive, model.WatchLost, model.WatchAlive}
		if !slices.Equal(kinds, want) || !slices.Equal(server.asked, []string{"100", "105", "105", "200", "200"}) || redials != 1 {
			t.Errorf("observed %v, from the versions %v, with %d redials", kinds, server.asked, redials)
		}
	})
}

// twoPages fails its second page once.
type twoPages struct {
	script
	hasFailed bool
}

func (s *twoPages) List(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "100"}, Items: []corev1.Pod{*at(2)}}
	if options.Continue == "" {
		list.Continue, list.Items = "more", []corev1.Pod{*at(1)}
	} else if !s.hasFailed {
		s.hasFailed = true
		return nil, apierrors.NewServiceUnavailable("down")
	}
	return list, nil
}

func TestListIsWholeOrNothing(t *testing.T) {
	f := &follower{source: &twoPages{}, convert: observationOf, version: "7"}
	if found, err := f.list(t.Context()); err == nil || found != nil || f.version != "7" {
		t.Errorf("half a list gave %d pods and the version %s, with the error %v", len(found), f.version, err)
	}
	if found, err := f.list(t.Context()); err != nil || len(found) != 2 || found[1].Pod.ResourceVersion != "2" || f.version != "100" {
		t.Errorf("%d pods at the version %s, with the error %v", len(found), f.version, err)
	}
}
