package facts

import (
	"testing"
	"time"

	"podchurn/internal/model"
)

// withoutReads lets a timeout expire with no GET to confirm it.
var withoutReads = model.JudgeConfig{Lacks: model.Omissions{Reads: true}}

func TestStartTimeoutRestarts(t *testing.T) {
	const before = 40 * time.Second
	for _, test := range []struct {
		name string
		// interruption happens when the pod has waited for some of its timeout.
		interruption func(*history)
		wantLeft     time.Duration
	}{
		{
			name:         "not by itself",
			interruption: func(*history) {},
			wantLeft:     timeout - before,
		},
		{
			name: "after an outage of the pod watch",
			interruption: func(h *history) {
				h.signal(model.WatchLost)
				h.advance(time.Hour)
				h.signal(model.Tick)
				h.signal(model.WatchAlive)
			},
			wantLeft: timeout,
		},
		{
			name:         "after a gap",
			interruption: func(h *history) { h.signal(model.Gap) },
			wantLeft:     timeout,
		},
		{
			name: "when the node is Ready again",
			interruption: func(h *history) {
				h.node(model.Node{Ready: false})
				h.wait(before)
				h.node(model.Node{Ready: true})
			},
			wantLeft: timeout,
		},
		{
			name:         "not for a node that stays Ready",
			interruption: func(h *history) { h.node(model.Node{Ready: true}) },
			wantLeft:     timeout - before,
		},
		{
			name: "after an image pull",
			interruption: func(h *history) {
				h.event("Pulling", "Pulling image")
				h.event("Pulled", "Successfully pulled image")
			},
			wantLeft: timeout,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(withoutReads)
			h.boundPod()
			h.wait(before)
			test.interruption(h)
			h.wait(test.wantLeft)
			if h.pod.Overdue.Start {
				t.Fatal("it expired too soon")
			}
			h.wait(time.Second)
			if !h.pod.Overdue.Start {
				t.Error("it did not expire")
			}
		})
	}
}

func TestNothingExpiresWhileThePodWatchIsSilent(t *testing.T) {
	h := newHistory(withoutReads)
	h.boundPod()
	h.advance(time.Hour)
	h.signal(model.Tick)
	if h.pod.Overdue.Start {
		t.Error("the start timeout expired")
	}
}

func TestDeleteTimeoutFollowsTheGracePeriod(t *testing.T) {
	h := newHistory(withoutReads)
	h.runningPod()
	h.call(model.DeleteSent, nil)
	h.update(terminating(30))
	h.wait(30*time.Second + timeout)
	if h.pod.Overdue.Delete {
		t.Fatal("it expired too soon")
	}
	h.wait(time.Second)
	if !h.pod.Overdue.Delete {
		t.Error("it did not expire")
	}
}

func TestTimeoutNeedsAGetThatMatchesTheWatch(t *testing.T) {
	for _, test := range []struct {
		name        string
		isAhead     bool
		wantOverdue bool
		wantProblem model.Problem
	}{
		{name: "the watch is up to date", wantOverdue: true},
		{name: "the watch never catches up", isAhead: true, wantProblem: model.WatchBehind},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{})
			h.boundPod()
			h.wait(timeout + time.Second)
			h.wait(time.Second)
			if reads := h.requests[model.ReadPod]; h.pod.Overdue.Start || reads != 1 {
				t.Fatalf("before the response: overdue: %t, with %d GETs", h.pod.Overdue.Start, reads)
			}

			response := &model.Request{Name: h.object.Name, ResourceVersion: h.object.ResourceVersion}
			if test.isAhead {
				response.ResourceVersion = "1000"
			}
			h.observe(model.Observation{Kind: model.PodRead, Request: response})
			h.wait(2 * timeout)
			if h.pod.Overdue.Start != test.wantOverdue || h.pod.Problem != test.wantProblem {
				t.Errorf("overdue: %t, problem: %q", h.pod.Overdue.Start, h.pod.Problem)
			}
		})
	}
}
