package helperpod

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestCommandThatCRIOCannotStartIsNamed(t *testing.T) {
	waiting := &corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: "/nope not found"}
	p := &corev1.Pod{}
	p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{Waiting: waiting}}}
	if err := diagnose(p, Events{}, time.Second, time.Hour); err != nil {
		t.Errorf("the kubelet had no time to retry: %v", err)
	}
	if err := diagnose(p, Events{}, time.Minute, time.Hour); !strings.Contains(fmt.Sprint(err), "/nope not found") {
		t.Error(err)
	}
}
