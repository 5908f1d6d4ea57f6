package redact

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

func TestWhichAnnotationsAreShown(t *testing.T) {
	const hypervisor = "io.katacontainers.config.hypervisor."
	for _, test := range []struct {
		key, value string
		isShown    bool
	}{
		{key: hypervisor + "default_memory", value: "4096", isShown: true},
		{key: hypervisor + "machine_type", value: "q35", isShown: true},
		{key: hypervisor + "kernel", value: "/opt/kata/share/vmlinux", isShown: true},
		{key: runtimeHandler, value: "kata-qemu", isShown: true},
		{key: hypervisor + "kernel_params", value: "agent.token=word"},
		{key: hypervisor + "cc_init_data", value: strings.Repeat("H4sI", 20)},
		{key: "example.com/token", value: "word"},
	} {
		if got := Annotation(test.key, test.value); got == test.value != test.isShown {
			t.Errorf("%s: %s", test.key, got)
		}
	}
}

func TestSecretAnnotationHidesOnlyItselfAndTheRuntimesWords(t *testing.T) {
	kill := scenario.Builtin().ByName()["kill"]
	options := scenario.Options{Annotations: map[string]string{"example.com/token": "xyzzy"}}
	r := New([]scenario.Weighted{{Scenario: kill}}, options, nil)
	pod := kill.Build(options)
	pod.Name = "a"
	pod.UID = "u"
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Message: "failed to create xyzzy"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3, Message: "its own check"}},
	}}
	observations := []model.Observation{
		{Kind: model.Modified, Pod: pod},
		{Kind: model.EventSeen, Event: &model.Event{Pod: "u", Reason: "FailedCreatePodSandBox", Message: "failed to create xyzzy"}},
		{Kind: model.ActionsDone, Request: &model.Request{Name: "a", Mismatch: `expected "one", saw "two"`}},
	}
	for i := range observations {
		r.Observation(&observations[i])
	}
	observations[0].Pod, _ = r.Object(observations[0].Pod).(*corev1.Pod)
	text, err := json.Marshal(observations)
	if err != nil || strings.Contains(string(text), "xyzzy") {
		t.Fatalf("%s, %v", text, err)
	}
	for _, want := range []string{"sleep", "its own check", "failed to create", `saw \"two\"`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s is gone from %s", want, text)
		}
	}
}
