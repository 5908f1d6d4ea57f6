package facts

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
)

func TestContainerInstances(t *testing.T) {
	type outcome struct {
		firstID, exitID string
		restarts        int32
		succeeded       bool
		lost            bool
		needsRestart    bool
	}
	startError := terminated(Termination{ExitCode: 128, Reason: "StartError", StartedAt: metav1.Unix(0, 0)})
	for _, test := range []struct {
		name string
		// statuses each make one watch event, of a pod that restarts always.
		statuses []edit
		want     outcome
	}{
		{
			name:     "running",
			statuses: []edit{running},
			want:     outcome{firstID: containerID(0)},
		},
		{
			name:     "terminated, and never seen running",
			statuses: []edit{exits(0)},
			want:     outcome{firstID: containerID(0), exitID: containerID(0), succeeded: true, needsRestart: true},
		},
		{
			name:     "restarted twice",
			statuses: []edit{running, exits(0), restarted, exits(1), restarted},
			want:     outcome{firstID: containerID(0), exitID: containerID(1), restarts: 2, succeeded: true},
		},
		{
			name:     "a failed start is no run",
			statuses: []edit{startError},
		},
		{
			name:     "the retry of a failed start is no restart",
			statuses: []edit{startError, restarted},
			want:     outcome{firstID: containerID(1)},
		},
		{
			name:     "ContainerStatusUnknown before any start",
			statuses: []edit{waiting("ContainerCreating"), statusUnknown},
		},
		{
			name:     "ContainerStatusUnknown after a run",
			statuses: []edit{running, statusUnknown},
			want:     outcome{firstID: containerID(0), lost: true},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHistory(model.JudgeConfig{})
			h.boundPod(restartsAlways)
			for _, status := range test.statuses {
				h.update(status)
			}
			c := h.pod.Containers[0]
			got := outcome{
				firstID:      c.Past.FirstID,
				exitID:       c.Past.ExitID,
				restarts:     c.Restarts(),
				succeeded:    c.Past.Succeeded,
				lost:         c.IsLost(),
				needsRestart: c.NeedsRestart(),
			}
			if got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestMayRestart(t *testing.T) {
	for _, test := range []struct {
		policy                     corev1.RestartPolicy
		afterSuccess, afterFailure bool
	}{
		{policy: corev1.RestartPolicyNever},
		{policy: corev1.RestartPolicyOnFailure, afterFailure: true},
		{policy: corev1.RestartPolicyAlways, afterSuccess: true, afterFailure: true},
	} {
		t.Run(string(test.policy), func(t *testing.T) {
			h := newHistory(model.JudgeConfig{})
			h.runningPod(func(p *corev1.Pod) { p.Spec.RestartPolicy = test.policy })
			c := h.pod.Containers[0]
			if c.MayRestart(0) != test.afterSuccess || c.MayRestart(1) != test.afterFailure {
				t.Errorf("after exit 0: %t, after exit 1: %t", c.MayRestart(0), c.MayRestart(1))
			}
		})
	}
}

func TestOwnExitCodesComeOnlyFromUndisturbedPods(t *testing.T) {
	h := newHistory(model.JudgeConfig{})
	h.runningPod()
	h.update(exits(3))

	h.runningPod()
	h.kill()

	h.runningPod()
	h.update(exits(4), func(p *corev1.Pod) { p.Status.Reason = "Evicted" })

	h.runningPod()
	if got := h.pod.Containers[0].History.OwnExits; !slices.Equal(got, []int32{3}) {
		t.Errorf("got %v, want only 3", got)
	}
}
