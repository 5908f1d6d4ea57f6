package facts

import (
	"slices"
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestMilestonesComeInOrderAndOnce(t *testing.T) {
	neverExits := model.Expect{Containers: map[string]model.ContainerExpect{"main": {Exit: &model.Exit{}}}}
	for _, test := range []struct {
		name  string
		story func(*history)
		want  []model.Milestone
	}{
		{
			name: "a pod that runs and is killed",
			story: func(h *history) {
				h.boundPod()
				h.update(waiting("ContainerCreating"))
				h.update(running)
				h.update(running)
				h.call(model.DeleteSent, nil)
				h.kill()
			},
			want: []model.Milestone{
				model.Created, model.Bound, model.Accepted, model.Ran, model.Started, model.Ready, model.Settled,
				model.DeleteBegun, model.Exited, model.Killed, model.ReadyOver, model.Gone, model.Judged, model.Recorded,
			},
		},
		{
			name: "a pod that is deleted before it starts",
			story: func(h *history) {
				h.boundPod()
				h.sendDelete()
				h.watch(model.Deleted, statusUnknown, terminating(0))
			},
			want: []model.Milestone{model.Created, model.Bound, model.DeleteBegun, model.Accepted, model.Gone, model.Judged, model.Recorded},
		},
		{
			name: "a create that fails",
			story: func(h *history) {
				h.sendCreate()
				h.call(model.CreateAnswered, &model.Failure{})
			},
			want: []model.Milestone{model.CreateFailed, model.Judged},
		},
		{
			name:  "a pod that outlives the run",
			story: func(h *history) { h.boundPod() },
			want:  []model.Milestone{model.Created, model.Bound, model.Recorded},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{Scenarios: map[string]model.Expect{model.AnyScenario: neverExits}})
			test.story(h)
			h.signal(model.Ended)
			if !slices.Equal(h.milestones, test.want) {
				t.Errorf("got %v, want %v", h.milestones, test.want)
			}
		})
	}
}

func TestCreateResponseAndAddedComeInEitherOrder(t *testing.T) {
	added := func(h *history) { h.watch(model.Added) }
	succeeded := func(h *history) { h.call(model.CreateAnswered, nil) }
	timedOut := func(h *history) { h.call(model.CreateAnswered, &model.Failure{Cause: model.Timeout}) }
	for _, test := range []struct {
		name          string
		first, second func(*history)
		want          []model.Milestone
		wantLag       []time.Duration
		wantLate      bool
	}{
		{
			name:    "the response first",
			first:   succeeded,
			second:  added,
			want:    []model.Milestone{model.Created},
			wantLag: []time.Duration{time.Second},
		},
		{
			name:    "ADDED first",
			first:   added,
			second:  succeeded,
			want:    []model.Milestone{model.Created},
			wantLag: []time.Duration{0},
		},
		{
			name:   "a timeout after ADDED",
			first:  added,
			second: timedOut,
			want:   []model.Milestone{model.Created},
		},
		{
			name:     "ADDED after a timeout is a late pod",
			first:    timedOut,
			second:   added,
			want:     []model.Milestone{model.CreateFailed, model.Judged, model.Created},
			wantLate: true,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{})
			h.sendCreate()
			test.first(h)
			h.advance(time.Second)
			test.second(h)
			if !slices.Equal(h.milestones, test.want) {
				t.Errorf("milestones: got %v, want %v", h.milestones, test.want)
			}
			if h.pod.Late != test.wantLate || !h.writer.Knows(h.object.Name) {
				t.Errorf("late: %t, known: %t", h.pod.Late, h.writer.Knows(h.object.Name))
			}
			h.wantLatency(t, model.WatchLag, test.wantLag...)
		})
	}
}

func TestRemovedPodIsRetainedUntilNothingNeedsIt(t *testing.T) {
	for _, test := range []struct {
		name       string
		events     bool
		needed     bool
		wait       time.Duration
		wantJudged bool
	}{
		{name: "Events are not watched", wantJudged: true},
		{name: "an Event may still come", events: true, wait: WatchSkew - time.Second},
		{name: "its Events have had their time", events: true, wait: WatchSkew, wantJudged: true},
		{name: "the listener needs it", needed: true, wait: time.Hour},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{Events: test.events})
			h.needsPods = test.needed
			h.runningPod()
			h.kill()
			h.wait(test.wait)
			if got := h.pod.Has(model.Judged); got != test.wantJudged {
				t.Errorf("judged: got %t, want %t", got, test.wantJudged)
			}
			h.signal(model.Ended)
			if !h.pod.Has(model.Recorded) {
				t.Error("not recorded at the run's end")
			}
		})
	}
}
