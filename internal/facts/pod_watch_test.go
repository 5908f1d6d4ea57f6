package facts

import (
	"testing"
	"time"

	"podchurn/internal/model"
)

func TestRelistAfterAGap(t *testing.T) {
	type outcome struct{ gone, goneUnseen, partlyObserved bool }
	for _, test := range []struct {
		name string
		// list delivers what the relist has of a pod that was running before the gap.
		list func(*history)
		want outcome
	}{
		{
			name: "the pod is unchanged",
			list: func(h *history) { h.observe(model.Observation{Kind: model.Modified, Pod: h.object}) },
		},
		{
			name: "the pod has changed",
			list: func(h *history) { h.update(exits(1)) },
			want: outcome{partlyObserved: true},
		},
		{
			name: "the pod is missing",
			list: func(*history) {},
			want: outcome{gone: true, goneUnseen: true, partlyObserved: true},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{})
			h.runningPod()
			h.signal(model.Gap)
			test.list(h)
			h.observe(model.Observation{Kind: model.Relisted, Since: h.now})
			got := outcome{gone: h.pod.Has(model.Gone), goneUnseen: h.pod.GoneUnseen, partlyObserved: h.pod.PartlyObserved}
			if got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestPodCreatedAfterTheListWasRequestedIsNotGone(t *testing.T) {
	h := newHistory(model.JudgeConfig{})
	h.advance(time.Second)
	h.sendCreate()
	h.call(model.CreateAnswered, nil)
	h.signal(model.Gap)
	h.observe(model.Observation{Kind: model.Relisted, Since: epoch})
	if h.pod.Has(model.Gone) {
		t.Error("the pod is gone")
	}
}

func TestStartDuringAnOutageIsNotMeasured(t *testing.T) {
	h := newHistory(model.JudgeConfig{})
	h.boundPod()
	h.signal(model.WatchLost)
	h.advance(time.Minute)
	h.update(running)

	h.boundPod()
	h.advance(2 * time.Second)
	h.update(running)
	h.wantLatency(t, model.StartLatency, 2*time.Second)
}
