package facts

import (
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestWatchHealth(t *testing.T) {
	type health struct {
		isBehind, hadGap bool
		lost             time.Duration
	}
	gaps := map[model.Watch]model.ObservationKind{model.EventWatch: model.EventsGap, model.NodeWatch: model.NodesGap}
	for _, test := range []struct {
		name string
		// The watch is down for a minute, and then come the gap, the resume and the wait.
		gap, resume bool
		wait        time.Duration
		want        health
	}{
		{name: "still down", wait: time.Minute, want: health{isBehind: true, lost: 2 * time.Minute}},
		{name: "just resumed", resume: true, wait: WatchSkew - time.Second, want: health{isBehind: true}},
		{name: "caught up", resume: true, wait: WatchSkew},
		{name: "resumed after a gap", gap: true, resume: true, wait: time.Hour, want: health{hadGap: true, lost: time.Minute}},
	} {
		for watch, gap := range gaps {
			t.Run(string(watch)+"/"+test.name, func(t *testing.T) {
				h := newHistory(model.JudgeConfig{})
				// The second failure is a retry, and does not move the outage's start.
				for range 2 {
					h.observe(model.Observation{Kind: model.CallFailed, Watch: watch, Failure: &model.Failure{}})
					h.wait(30 * time.Second)
				}
				if test.gap {
					h.signal(gap)
				}
				if test.resume {
					h.observe(model.Observation{Kind: model.WatchResumed, Watch: watch})
				}
				h.wait(test.wait)

				for other := range gaps {
					w := h.writer.Watch(other)
					got := health{isBehind: w.IsBehind(h.now), hadGap: w.HadGapSince(epoch), lost: w.LostTime(h.now)}
					var want health
					if other == watch {
						want = test.want
					}
					if got != want {
						t.Errorf("the watch of %s: got %+v, want %+v", other, got, want)
					}
				}
			})
		}
	}
}

func TestEventsAreLostOnlyForPodsInFlightDuringTheGap(t *testing.T) {
	h := newHistory(model.JudgeConfig{})
	h.runningPod()
	during := h.pod
	h.signal(model.EventsGap)
	h.runningPod()
	if !during.EventsLost || h.pod.EventsLost {
		t.Errorf("during the gap: %t, after it: %t", during.EventsLost, h.pod.EventsLost)
	}
}

func TestNodeChangeIsDatedFromTheStartOfAWatchOutage(t *testing.T) {
	for _, test := range []struct {
		name      string
		hasOutage bool
		want      time.Time
	}{
		{name: "a healthy watch", want: epoch.Add(time.Minute)},
		{name: "an outage", hasOutage: true, want: epoch},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{})
			h.node(model.Node{Ready: true, BootID: "a"})
			h.runningPod()
			h.wait(time.Minute)
			if test.hasOutage {
				h.observe(model.Observation{Kind: model.CallFailed, Watch: model.NodeWatch, Since: epoch, Failure: &model.Failure{}})
				h.observe(model.Observation{Kind: model.WatchResumed, Watch: model.NodeWatch})
			}
			h.node(model.Node{Ready: false, BootID: "b"})
			n := h.pod.Host
			if !n.DownSince.Equal(test.want) || !n.RebootedSince.Equal(test.want) {
				t.Errorf("down since %v and rebooted since %v, want %v", n.DownSince, n.RebootedSince, test.want)
			}
			if !h.pod.RebootedAt.Equal(h.now) {
				t.Errorf("the pod saw the reboot at %v", h.pod.RebootedAt)
			}
		})
	}
}
