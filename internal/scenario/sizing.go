package scenario

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// Job returns the scenario of a pod that works for length and then succeeds.
func Job(length, startTimeout time.Duration) *Scenario {
	s := sleeper("job", strconv.FormatFloat(length.Seconds(), 'f', -1, 64), model.Exit{0})
	s.Expect.Phase, s.Expect.Within = corev1.PodSucceeded, model.Duration(length+startTimeout)
	return s
}

// Resident returns the scenario of a pod that stays until it is deleted.
func Resident() *Scenario { return sleeper("resident", "2147483647", model.Exit{}) }

func sleeper(name, seconds string, exit model.Exit) *Scenario {
	return &Scenario{
		Name:   name,
		Pod:    corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Command: []string{"sleep", seconds}}}},
		Expect: model.Expect{Containers: map[string]model.ContainerExpect{"main": {Exit: &exit}}},
	}
}
