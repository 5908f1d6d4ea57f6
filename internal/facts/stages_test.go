package facts

import (
	"maps"
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestStagesOfAStart(t *testing.T) {
	const (
		present = "Container image already present on machine"
		pulled  = "Successfully pulled image"
	)
	// A step is an Event, or with no reason the running status. It comes that many seconds after the one before.
	type step struct {
		after           int
		reason, message string
	}
	type seconds = map[model.Latency]float64
	for _, test := range []struct {
		name     string
		steps    []step
		gap      bool
		want     seconds
		wantLate int
	}{
		{
			name: "an image that is pulled",
			steps: []step{
				{after: 4, reason: "Pulling"},
				{after: 3, reason: "Pulled", message: pulled},
				{after: 2, reason: "Started"},
				{after: 1},
			},
			want: seconds{model.SandboxLatency: 4, model.PullLatency: 3, model.LaunchLatency: 2, model.StatusLag: 1},
		},
		{
			name:  "an image that is present",
			steps: []step{{after: 4, reason: "Pulled", message: present}, {after: 2, reason: "Started"}, {after: 1}},
			want:  seconds{model.SandboxLatency: 4, model.PullLatency: 0, model.LaunchLatency: 2, model.StatusLag: 1},
		},
		{
			name:     "Started comes long after the status",
			steps:    []step{{after: 4, reason: "Pulled", message: present}, {after: 2}, {after: 1, reason: "Started"}},
			wantLate: 1,
		},
		{
			name:     "Started never comes",
			steps:    []step{{after: 4, reason: "Pulled", message: present}, {after: 2}},
			wantLate: 1,
		},
		{
			name:  "a gap in the Event watch",
			steps: []step{{after: 4, reason: "Pulled", message: present}, {after: 2, reason: "Started"}, {after: 1}},
			gap:   true,
		},
		{
			name:  "a start that times out in its pull",
			steps: []step{{after: 4, reason: "Pulling"}},
			want:  seconds{model.SandboxLatency: 4, model.PullLatency: timeout.Seconds()},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := withoutReads
			config.Stages = true
			h := newHistory(config)
			h.boundPod()
			if test.gap {
				h.signal(model.EventsGap)
			}
			for _, step := range test.steps {
				h.advance(time.Duration(step.after) * time.Second)
				if step.reason == "" {
					h.update(running)
				} else {
					h.event(step.reason, step.message)
				}
			}
			h.wait(timeout)
			h.signal(model.Ended)

			got := seconds{}
			for latency, samples := range h.latencies {
				if latency.IsStage() {
					got[latency] = samples[0].Seconds()
				}
			}
			if late := h.writer.Stages.Late; !maps.Equal(got, test.want) || late != test.wantLate {
				t.Errorf("got %v with %d late, want %v with %d late", got, late, test.want, test.wantLate)
			}
		})
	}
}
