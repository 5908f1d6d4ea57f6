package scenario

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/pod"
)

// Job returns the scenario of a pod that works for length and then succeeds.
func Job(length, startTimeout time.Duration) *Scenario {
	s := sleeper("job", strconv.FormatFloat(length.Seconds(), 'f', -1, 64), pod.Exit{0})
	s.Expect.Phase, s.Expect.Within = corev1.PodSucceeded, pod.Duration(length+startTimeout)
	return s
}

// Resident returns the scenario of a pod that stays until it is deleted.
func Resident() *Scenario { return sleeper("resident", "2147483647", pod.Exit{}) }

func sleeper(name, seconds string, exit pod.Exit) *Scenario {
	return &Scenario{
		Name:   name,
		Pod:    corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Command: []string{"sleep", seconds}}}},
		Expect: pod.Expect{Containers: map[string]pod.ContainerExpect{"main": {Exit: &exit}}},
	}
}
