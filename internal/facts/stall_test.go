package facts

import (
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestStall(t *testing.T) {
	for _, test := range []struct {
		name string
		// The node has started one pod, in usualStart. Then more pods are bound, and wait.
		usualStart time.Duration
		pods       int
		each       func(*history)
		wait       time.Duration

		wantTestPods int
		wantStalled  bool
	}{
		{name: "a short pause", usualStart: time.Second, pods: 3, wait: minStallTime - time.Second},
		{name: "a stall", usualStart: time.Second, pods: 3, wait: minStallTime, wantTestPods: 1, wantStalled: true},
		{name: "too few pods to tell", usualStart: time.Second, pods: 2, wait: minStallTime, wantTestPods: 1},
		{name: "a node that is always slow", usualStart: 5 * time.Second, pods: 3, wait: 2 * minStallTime},
		{
			name:       "pods that wait for their image",
			usualStart: time.Second,
			pods:       3,
			each:       func(h *history) { h.event("Pulling", "Pulling image") },
			wait:       minStallTime,
		},
		{
			name:       "a node that is NotReady",
			usualStart: time.Second,
			pods:       3,
			each:       func(h *history) { h.node(model.Node{Ready: false}) },
			wait:       minStallTime,
		},
		{
			name:         "sandboxes that fail at once",
			usualStart:   time.Second,
			pods:         3,
			each:         func(h *history) { h.event("FailedCreatePodSandBox", "no hypervisor") },
			wait:         time.Second,
			wantTestPods: 1,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{})
			h.boundPod()
			h.advance(test.usualStart)
			h.update(running)
			for range test.pods {
				h.boundPod()
				if test.each != nil {
					test.each(h)
				}
			}
			h.wait(test.wait)
			// A second tick must count no pod twice.
			h.wait(0)

			if got := h.requests[model.KeepTestPod]; got != test.wantTestPods {
				t.Errorf("test pods: got %d, want %d", got, test.wantTestPods)
			}
			if got := h.pod.Stats.IsStalled(); got != test.wantStalled {
				t.Errorf("stalled: got %t, want %t", got, test.wantStalled)
			}
			h.update(running)
			if h.pod.Stats.IsStalled() {
				t.Error("still stalled after a start")
			}
		})
	}
}
