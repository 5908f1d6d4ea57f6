package scenario

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

// This file has the pods that flags ask for, and that are in no catalogue.

// forever is the longest sleep that busybox takes.
const forever = "2147483647"

// Job returns the scenario of a pod that works for length and then succeeds.
func Job(length, startTimeout time.Duration) *Scenario {
	s := sleeper("job", strconv.FormatFloat(length.Seconds(), 'f', -1, 64), model.Exit{0})
	s.Expect.Phase = corev1.PodSucceeded
	s.Expect.Within = model.Duration(length + startTimeout)
	return s
}

// Resident returns the scenario of a pod that stays until it is deleted.
func Resident() *Scenario { return sleeper("resident", forever, model.Exit{}) }

func sleeper(name, seconds string, exit model.Exit) *Scenario {
	return &Scenario{
		Name:   name,
		Pod:    corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Command: []string{"sleep", seconds}}}},
		Expect: model.Expect{Containers: map[string]model.ContainerExpect{"main": {Exit: &exit}}},
	}
}
