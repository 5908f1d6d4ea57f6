package verify

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

func (h *history) eventOf(container, reason, message string) *history {
	return h.tell(model.Observation{Kind: model.EventSeen, Event: &model.Event{Pod: h.pod.UID, Container: container, Reason: reason, Message: message}})
}

func (h *history) foundPresent() *history {
	return h.eventOf("main", "Pulled", `Container image "busybox" already present on machine`)
}

func TestStagesOfAStart(t *testing.T) {
	const s = time.Second
	isReady := setCondition(corev1.PodReady, "True", 0)
	for _, test := range []struct {
		name  string
		story func(*history)
		// want is sandbox, pull, launch, statusLag and ready, as far as they are measured.
		want []time.Duration
		late int
	}{
		{name: "the image is there", want: []time.Duration{6 * s, 0, s, s / 2, 4 * s}, story: func(h *history) {
			h.bound().wait(6*s).foundPresent().wait(s).eventOf("main", "Started", "").wait(s / 2).then(running("main")).wait(4 * s).then(isReady)
		}},
		{name: "two containers pull", want: []time.Duration{s, 12 * s, 3 * s, s}, story: func(h *history) {
			h.bound(withSidecar).wait(s).eventOf("init", "Pulling", "").wait(5*s).eventOf("init", "Pulled", "").wait(s).eventOf("init", "Started", "")
			h.eventOf("main", "Pulling", "").wait(7*s).eventOf("main", "Pulled", "").wait(2*s).eventOf("main", "Started", "").wait(s).then(running("init"), running("main"))
		}},
		{name: "the status just beats the Event", want: []time.Duration{s, 0, s + s/10, 0}, story: func(h *history) {
			h.bound().wait(s).foundPresent().wait(s).then(running("main")).wait(s/10).eventOf("main", "Started", "")
		}},
		{name: "the Events wait in a queue", late: 1, story: func(h *history) {
			h.started().wait(s).foundPresent().eventOf("main", "Started", "")
		}},
		{name: "Pulling is dropped", late: 1, story: func(h *history) {
			h.bound().eventOf("main", "Pulled", "Successfully pulled").eventOf("main", "Started", "").then(running("main"))
		}},
		{name: "the boot hangs", want: []time.Duration{timeout + s}, story: func(h *history) {
			h.bound().wait(timeout+s).foundPresent().eventOf("main", "Started", "").then(running("main"))
		}},
		{name: "the launch hangs", want: []time.Duration{s, 0, timeout}, story: func(h *history) { h.bound().wait(s).foundPresent().wait(timeout) }},
		{name: "its probe never passes", want: []time.Duration{0, 0, 0, 0, model.ReadyTimeout}, story: func(h *history) {
			h.bound(withReadinessProbe).foundPresent().eventOf("main", "Started", "").then(running("main")).wait(model.ReadyTimeout).delete()
		}},
		{name: "our own watch lost them", story: func(h *history) { h.bound().tell(model.Observation{Kind: model.EventsGap}).then(running("main")) }},
		{name: "its delete came first", story: func(h *history) {
			h.bound().delete().foundPresent().eventOf("main", "Started", "").then(running("main"), isReady)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{Stages: true}, model.Expect{})
			test.story(h)
			var got []time.Duration
			for h.wait(s).end(); len(got) < len(model.StartStages) && len(h.latencies[model.StartStages[len(got)]]) == 1; {
				got = append(got, h.latencies[model.StartStages[len(got)]][0])
			}
			if diff := cmp.Diff(test.want, got); diff != "" || h.reached[model.EventsLate] != test.late {
				t.Errorf("%d late; stages (-want +got):\n%s", h.reached[model.EventsLate], diff)
			}
		})
	}
}

func TestRecordingWithoutStartedEventsIsNotDistorted(t *testing.T) {
	if h := newHistory(model.JudgeConfig{}, model.Expect{}).bound().foundPresent().then(running("main")).wait(time.Second).end(); h.reached[model.EventsLate] > 0 {
		t.Error("its Events count as late")
	}
}
