package actions

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
)

func TestTimeoutScalesWithThePodsStart(t *testing.T) {
	many := model.Action{ExecOptions: model.ExecOptions{Copies: 3}}
	for _, test := range []struct {
		name     string
		start    time.Duration
		restarts int32
		action   model.Action
		want     time.Duration
	}{
		{name: "a fast node", start: time.Second, want: 20 * time.Second},
		{name: "a slow node", start: 15 * time.Second, want: 30 * time.Second},
		{name: "copies share the guest", start: 10 * time.Second, action: many, want: time.Minute},
		{name: "a very slow node", start: time.Hour, want: 80 * time.Second},
		{name: "a refusal", start: time.Hour, action: model.Action{ExecOptions: model.ExecOptions{FailsToStart: true}}, want: 50 * time.Second},
		{name: "a restart is no start", start: time.Hour, restarts: 1, want: 20 * time.Second},
		{name: "within", start: time.Hour, action: model.Action{Within: model.Duration(time.Hour)}, want: time.Hour},
	} {
		accepted := metav1.Unix(1000, 0)
		running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(accepted.Add(test.start))}
		status := corev1.ContainerStatus{RestartCount: test.restarts, State: corev1.ContainerState{Running: running}}
		pod := &corev1.Pod{Status: corev1.PodStatus{StartTime: &accepted, ContainerStatuses: []corev1.ContainerStatus{status}}}
		if got := (Streams{podStart: startTimeOf(pod)}).timeoutOf(test.action); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestStartTimeComesFromAnyFirstInstance(t *testing.T) {
	const took = 15 * time.Second
	accepted := metav1.Unix(1000, 0)
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(accepted.Add(took))}}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: running.Running.StartedAt}}
	restarted := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(accepted.Add(time.Hour))}}
	backOff := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	endedAgain := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: restarted.Running.StartedAt}}
	for name, status := range map[string]corev1.PodStatus{
		"one in its first back-off, beside one in its second": {ContainerStatuses: []corev1.ContainerStatus{
			{State: backOff, LastTerminationState: ended},
			{RestartCount: 1, State: backOff, LastTerminationState: endedAgain},
		}},
		"a sidecar":              {InitContainerStatuses: []corev1.ContainerStatus{{State: running}}},
		"one that has exited":    {ContainerStatuses: []corev1.ContainerStatus{{State: ended}}},
		"one that was restarted": {ContainerStatuses: []corev1.ContainerStatus{{RestartCount: 1, State: restarted, LastTerminationState: ended}}},
	} {
		status.StartTime = &accepted
		if got := startTimeOf(&corev1.Pod{Status: status}); got != took {
			t.Errorf("%s: %s", name, got)
		}
	}
}
